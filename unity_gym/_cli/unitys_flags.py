"""The flags of `mlagents-learn` that `train --help` does not list. Most set a key of the config."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

_Switch = Annotated[bool, typer.Option(hidden=True)]
_Value = Annotated[str | None, typer.Option(hidden=True)]
_KEYS = {
    "base_port": "env_settings.base_port",
    "timeout_wait": "env_settings.timeout_wait",
    "max_lifetime_restarts": "env_settings.max_lifetime_restarts",
    "restarts_rate_limit_n": "env_settings.restarts_rate_limit_n",
    "restarts_rate_limit_period_s": "env_settings.restarts_rate_limit_period_s",
    "width": "engine_settings.width",
    "height": "engine_settings.height",
    "quality_level": "engine_settings.quality_level",
    "target_frame_rate": "engine_settings.target_frame_rate",
    "capture_frame_rate": "engine_settings.capture_frame_rate",
    "no_graphics_monitor": "engine_settings.no_graphics_monitor",
    "torch_device": "torch_settings.device",
    "deterministic": "network_settings.deterministic",
    "train": "checkpoint_settings.train_model",
    "debug": "debug",
}


@dataclass(frozen=True)
class UnitysFlags:
    """Values stay text, for the config's own checks."""

    base_port: _Value = None
    timeout_wait: _Value = None
    max_lifetime_restarts: _Value = None
    restarts_rate_limit_n: _Value = None
    restarts_rate_limit_period_s: _Value = None
    width: _Value = None
    height: _Value = None
    quality_level: _Value = None
    target_frame_rate: _Value = None
    capture_frame_rate: _Value = None
    torch_device: _Value = None
    no_graphics_monitor: _Switch = False
    deterministic: _Switch = False
    train: _Switch = False
    debug: _Switch = False
    load: _Switch = False  # the older name of --resume
    torch: _Switch = False
    tensorflow: _Switch = False

    def overrides(self) -> dict[str, Any]:
        """Return the values that were given, by their keys in the config."""
        return {key: value for name, key in _KEYS.items() if (value := getattr(self, name))}

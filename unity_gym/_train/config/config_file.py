"""A whole config file: reading it, and writing it again as it was resolved."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, ValidationError, field_validator, model_validator

from unity_gym._files import write_atomic
from unity_gym._specs import split_key
from unity_gym._train.config.default_settings import with_defaults
from unity_gym._train.config.keys import (
    BehaviorSettings,
    CheckpointSettings,
    EngineSettings,
    EnvSettings,
    TorchSettings,
)
from unity_gym._train.config.overrides import behavior_overrides, overridden, with_overrides
from unity_gym._train.config.parameter_keys import ParameterSettings, as_curriculum
from unity_gym._train.config.section import Section
from unity_gym._train.config.yaml_file import read_yaml

_OLD_KEYS = {"trainer", "curriculum", "measure", "thresholds"}  # of a behavior, before 0.18
_MOST_BEHAVIORS = 1000
_MOST_ERRORS = 10


class Config(Section):
    """All settings of a run. Each of `behaviors` has `default_settings` merged into it."""

    default_settings: BehaviorSettings | None = None
    behaviors: dict[str, BehaviorSettings] = Field(default_factory=dict)
    env_settings: EnvSettings = EnvSettings()
    engine_settings: EngineSettings = EngineSettings()
    environment_parameters: dict[str, ParameterSettings] = Field(default_factory=dict)
    checkpoint_settings: CheckpointSettings = CheckpointSettings()
    torch_settings: TorchSettings = TorchSettings()
    debug: bool = False

    def settings_of(self, behavior: str) -> BehaviorSettings | None:
        """Return the settings for a behavior's name, which may have a team in it."""
        own = self.behaviors.get(behavior) or self.behaviors.get(split_key(behavior)[0])
        return own or self.default_settings

    def behavior_sections(self) -> dict[str, BehaviorSettings]:
        """Return each behavior's settings and the default ones, by their key in the file."""
        sections = {f"behaviors.{name}": own for name, own in self.behaviors.items()}
        if self.default_settings:
            sections["default_settings"] = self.default_settings
        return sections

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        defaults, behaviors = given.get("default_settings"), given.get("behaviors")
        if isinstance(behaviors, dict) and len(behaviors) > _MOST_BEHAVIORS:
            raise ValueError(f"{len(behaviors):,} behaviors are more than {_MOST_BEHAVIORS:,}")
        if isinstance(defaults, dict) and isinstance(behaviors, dict):
            with suppress(ValidationError):  # it is raised again, with its place in the file
                return given | {"behaviors": with_defaults(defaults, behaviors)}
        return given

    @field_validator("environment_parameters", mode="before")
    @classmethod
    def _as_curricula(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: as_curriculum(name, own) for name, own in given.items()}


def read_config(
    source: Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> tuple[Config, list[str]]:
    """Return the settings of a file or dict, and its repeated keys, or raise `ValueError`."""
    name = repr(str(source)) if isinstance(source, Path) else "The config"
    data, repeated = read_yaml(source) if isinstance(source, Path) else (dict(source), [])
    if not isinstance(data, dict):
        raise ValueError(
            f"{name} has no settings. A config file of mlagents-learn begins with "
            "`behaviors:` or `default_settings:`."
        )
    if _is_old_format(data):
        raise ValueError(
            f"{name} is in an older format, of ML-Agents 0.17 or before. Write its settings "
            "as in 0.18 and later: under `behaviors:`, with `trainer_type` and `hyperparameters`."
        )
    if overrides:
        data, name = with_overrides(data, overrides), f"{name}, with the flags,"
    return validated(data, name), repeated


def config_of_overrides(overrides: Mapping[str, Any], name: str | None = None) -> Config:
    """Return one whose `default_settings` are what the flags ask for a behavior, or for any."""
    own = behavior_overrides(overrides, name)
    return validated({"default_settings": overridden({}, own)}, "--set")


def validated(data: dict[str, Any], source: str) -> Config:
    """Return the settings, or raise a `ValueError` that begins with `source`."""
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        lines = dict.fromkeys(map(_described, error.errors()[:_MOST_ERRORS]))
    except RecursionError:
        lines = {"The settings contain themselves.": None}
    raise ValueError("\n  ".join([f"{source} has wrong values:", *lines]))


def write_config(path: Path, config: Config) -> None:
    """Write every setting with its value, so that `read_config` gives the same."""
    data = config.model_dump(mode="json")
    write_atomic(path, [yaml.safe_dump(data, sort_keys=False, allow_unicode=True).encode()])


def _is_old_format(data: dict[str, Any]) -> bool:
    behaviors = data.get("behaviors")
    sections = behaviors if isinstance(behaviors, dict) else data
    return bool(data.get("parameter_randomization")) or any(
        isinstance(own, dict)
        and any(own.get(key) and name not in Config.model_fields for key in _OLD_KEYS)
        for name, own in sections.items()
    )


def _described(error: Any) -> str:
    place, given = ".".join(map(str, error["loc"])) or "The file", error["input"]
    if error["type"] in ("model_type", "dict_type"):
        return f"{place}: Input should be indented keys, each with a space after its colon."
    found = "" if isinstance(given, dict | list) else f" (it is {str(given)[:60]!r})"
    return f"{place}: {error['msg'].removeprefix('Value error, ').rstrip('.')}{found}."

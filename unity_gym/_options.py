"""Every option that the classes share, declared once. `docs/options.md` describes them."""

import difflib
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias

from unity_gym.side_channels import SideChannel
from unity_gym.side_channels._parameters import Parameter, checked_parameters

Build: TypeAlias = str | os.PathLike[str] | None


@dataclass
class PlayerOptions:
    """How a player is started and reached."""

    seed: int | None = None
    args: Sequence[str] = ()
    graphics: bool | None = None
    render_mode: Literal["human", "rgb_array"] | None = None
    time_scale: float | None = None
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    side_channels: Sequence[SideChannel] | Callable[[int], Iterable[SideChannel]] = ()
    num_areas: int = 1
    log_dir: str | os.PathLike[str] | None = None
    timeout: float | None = 60.0
    port: int | None = None
    host: str | None = None
    legacy_flags: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.args, str):
            raise TypeError(f"args must be a list of words, such as {self.args.split()}.")
        self.args = [str(word) for word in self.args or ()]
        self.parameters = checked_parameters(self.parameters or {})
        if isinstance(self.side_channels, SideChannel):
            self.side_channels = [self.side_channels]
        elif not callable(self.side_channels):
            self.side_channels = list(self.side_channels or ())
        check_choice("graphics", self.graphics, None, True, False)
        check_choice("render_mode", self.render_mode, None, "human", "rgb_array")
        areas = 1 if self.num_areas is None else self.num_areas
        self.num_areas = checked_integer("num_areas", areas, 1, 2**31 - 1)
        if self.seed is not None:
            self.seed = checked_integer("seed", self.seed, 0)
        if self.port is not None:
            self.port = checked_integer("port", self.port, 1, 65535)
        if self.log_dir is not None:
            self.log_dir = Path(self.log_dir).expanduser().absolute()
        if self.timeout == math.inf:
            self.timeout = None
        _check_positive("timeout", self.timeout)
        _check_positive("time_scale", self.time_scale)


@dataclass
class DecodingOptions:
    """How a player's messages are read."""

    sensors: Sequence[str | int] | None = None
    float_image_order: Literal["hwc", "chw"] | None = None
    reset_on_done: bool | Mapping[str, bool] = True
    max_message_bytes: int = 256 * 2**20
    max_image_bytes: int = 256 * 2**20

    def __post_init__(self) -> None:
        self.sensors = _listed("sensors", self.sensors, str | numbers.Integral)
        check_choice("float_image_order", self.float_image_order, None, "hwc", "chw")
        by_behavior = self.reset_on_done
        for choice in by_behavior.values() if isinstance(by_behavior, Mapping) else [by_behavior]:
            check_choice("reset_on_done", choice, True, False)
        self.max_message_bytes = checked_integer("max_message_bytes", self.max_message_bytes, 1)
        self.max_image_bytes = checked_integer("max_image_bytes", self.max_image_bytes, 1)


@dataclass
class EnvOptions:
    """Which agents an env exposes, and in what form."""

    behavior: Sequence[str] | None = None
    policies: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    expected_agents: int | None = None
    flatten_observations: bool | None = None
    flatten_branches: bool = False
    mask_format: Literal["sample", "flat"] = "sample"
    scene_reset: Literal["when_needed", "always", "relaunch"] = "when_needed"
    relaunch_on_seed: bool = True
    max_restarts: int = 0

    def __post_init__(self) -> None:
        self.behavior = _listed("behavior", self.behavior, str)
        self.policies = self.policies or {}
        if not isinstance(self.policies, Mapping) or not all(map(callable, self.policies.values())):
            raise TypeError("policies must map behavior names to functions of a batch.")
        if self.expected_agents is not None:
            self.expected_agents = checked_integer("expected_agents", self.expected_agents, 1)
        check_choice("flatten_observations", self.flatten_observations, None, True, False)
        check_choice("flatten_branches", self.flatten_branches, True, False)
        check_choice("mask_format", self.mask_format, "sample", "flat")
        check_choice("scene_reset", self.scene_reset, "when_needed", "always", "relaunch")
        check_choice("relaunch_on_seed", self.relaunch_on_seed, True, False)
        self.max_restarts = checked_integer("max_restarts", self.max_restarts, 0)


class Options:
    """A build and a caller's keyword arguments, checked and sorted into their groups."""

    def __init__(
        self, build: Build, given: Mapping[str, Any], own: Sequence[str] = (), *, env: bool = True
    ) -> None:
        """`own` names the class's other arguments. Without `env`, env options are unknown."""
        groups = [PlayerOptions, DecodingOptions, *([EnvOptions] if env else [])]
        _check_names(given, [*own, *(option.name for group in groups for option in fields(group))])
        if build is None:
            given = {"timeout": None, **given}  # a person has to press Play
        elif not isinstance(build, str | os.PathLike):
            raise TypeError(f"build must be a path, 'builtin:NAME' or None, not {build!r}.")
        elif not str(build).startswith("builtin:"):
            build = Path(build).expanduser().absolute()  # a relaunch may come after a chdir
        self.build: Build = build
        self.player = PlayerOptions(**_part(given, PlayerOptions))
        self.decoding = DecodingOptions(**_part(given, DecodingOptions))
        self.env = EnvOptions(**_part(given, EnvOptions))
        if build is None and self.env.scene_reset == "relaunch":
            raise ValueError('scene_reset="relaunch" needs a build: the Editor cannot be launched.')


def check_choice(name: str, value: object, *choices: object) -> None:
    """Raise `ValueError` unless `value` is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def checked_integer(name: str, value: object, least: int, most: float = math.inf) -> int:
    """Return `value` as an `int`, or raise unless it is an integer within the bounds."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if not least <= int(value) <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be {bounds}, not {value}.")
    return int(value)


def _check_positive(name: str, value: object) -> None:
    if value is None:
        return
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number or None, not {value!r}.")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be above 0, not {value}.")


def _listed(name: str, value: Any, kind: Any) -> list[Any] | None:
    if value is None:
        return None
    items = [value] if isinstance(value, kind) or not isinstance(value, Iterable) else list(value)
    if not items or not all(isinstance(item, kind) for item in items):
        raise ValueError(f"{name} must be a name, a list of names, or None for all, not {value!r}.")
    return items


def _check_names(given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
            raise TypeError(f"Unknown option {name!r}. Did you mean {nearest!r}?")


def _part(given: Mapping[str, Any], group: Any) -> dict[str, Any]:
    return {option.name: given[option.name] for option in fields(group) if option.name in given}

"""What a behavior observes and does."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

_T = TypeVar("_T")

# Stable-Baselines3 makes each Dict key an attribute of a torch ModuleDict, which has these already.
_TORCH_ATTRIBUTES = re.compile(
    "_.*|(register|named|get|set)_.*|.*state_dict|T_destination|add_module|apply|bfloat16|buffers"
    "|call_super_init|children|clear|compile|cpu|cuda|double|dump_patches|eval|extra_repr|float"
    "|forward|half|ipu|items|keys|modules|mtia|parameters|pop|requires_grad_|share_memory|to"
    "|to_empty|train|training|type|update|values|xpu|zero_grad"
)


@dataclass(frozen=True)
class SensorSpec:
    """Describes one sensor of a behavior, which gives one array of each observation.

    Attributes:
        name: The name in Unity. It may be empty or repeated, and may differ between agents.
        key: Its key in a Dict observation: unique in the behavior, and valid in trainers.
        position: Its place among all the behavior's sensors, in Unity's order.
        shape: The shape for one agent. Three dimensions are always height, width, channel.
        dtype: uint8 for what Unity compresses, int64 for a discrete state, and otherwise float32.
        is_goal: Whether the game marks it as a goal signal.
        states: How many values a discrete state has (up to API-4), and 0 for other sensors.
        dimension_properties: Unity's flags for each axis that it declares, if it sends any.
    """

    name: str
    key: str
    position: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_goal: bool = False
    states: int = 0
    dimension_properties: tuple[int, ...] = field(default=(), compare=False, repr=False)

    @property
    def stack(self) -> int:
        """How many frames are stacked on the last axis, oldest first. It is read from the name."""
        stacked = re.match(r"StackingSensor_size([1-9]\d{0,9})_", self.name)
        return int(stacked[1]) if stacked else 1

    @property
    def may_be_camera(self) -> bool:
        """Whether it could be a camera. The protocol does not report a sensor's type."""
        return len(self.shape) == 3 and "GridSensor" not in self.name

    @property
    def is_picture(self) -> bool:
        """Whether it could be a camera, and each of its frames is gray or RGB."""
        return self.may_be_camera and self.shape[2] / self.stack in (1, 3)

    @property
    def kind(self) -> str:
        """Its type, guessed from shape and name, such as `"camera"` or `"vector, stack of 3"`."""
        if self.states:
            kind = f"one of {self.states} states"
        elif len(self.shape) == 3:
            kind = "camera" if self.is_picture else "grid"
        elif len(self.shape) == 2:
            kind = "entities"
        else:
            kind = "rays" if "RayPerception" in self.name else "vector"
        notes = [f"stack of {self.stack}"] * (self.stack > 1) + ["goal"] * self.is_goal
        return ", ".join([kind, *notes])

    def is_called(self, choice: str | int) -> bool:
        """Tell whether an entry of the `sensors` option selects this sensor.

        Args:
            choice: A name, a key or a position.

        Returns:
            True if it is this sensor's.
        """
        return choice in (self.name, self.key, self.position)


@dataclass(frozen=True)
class ActionSpec:
    """Describes the actions of a behavior.

    Attributes:
        continuous: The number of continuous actions.
        branches: The number of choices in each discrete branch.
    """

    continuous: int = 0
    branches: tuple[int, ...] = ()

    @cached_property
    def branch_slices(self) -> tuple[slice, ...]:
        """The slice of a flat action mask that belongs to each branch."""
        ends = np.cumsum(self.branches, dtype=int).tolist()
        return tuple(slice(end - size, end) for size, end in zip(self.branches, ends, strict=True))


@dataclass(frozen=True)
class BehaviorSpec:
    """Describes the sensors and actions of one behavior, for one team.

    Attributes:
        key: Unity's name for it, such as `"Striker?team=1"`.
        sensors: The sensors that are decoded, in Unity's order.
        actions: What its agents can do.
        skipped_sensors: The sensors that the `sensors` option leaves out.
    """

    key: str
    sensors: tuple[SensorSpec, ...]
    actions: ActionSpec
    skipped_sensors: tuple[SensorSpec, ...] = ()

    @cached_property
    def name(self) -> str:
        """The key without its team."""
        return split_key(self.key)[0]

    @cached_property
    def team(self) -> int:
        """The team's number; 0 in builds that have no teams."""
        return split_key(self.key)[1]

    @cached_property
    def cameras(self) -> tuple[SensorSpec, ...]:
        """The decoded sensors that could be cameras."""
        return tuple(sensor for sensor in self.sensors if sensor.may_be_camera)

    @cached_property
    def layout(self) -> Hashable:
        """A value that is equal for behaviors with the same spaces. It ignores sensors' names."""
        return tuple((s.shape, s.dtype, s.states) for s in self.sensors), self.actions


def all_sensors(behavior: BehaviorSpec) -> list[SensorSpec]:
    """Return its decoded and its skipped sensors, in Unity's order."""
    return sorted(behavior.sensors + behavior.skipped_sensors, key=lambda sensor: sensor.position)


def observes_nothing(behavior: BehaviorSpec) -> bool:
    """Tell whether it has no decoded sensor, or only sensors of size 0."""
    return all(0 in sensor.shape for sensor in behavior.sensors)


def split_key(key: str) -> tuple[str, int]:
    """Return the behavior's name and team from a key such as `"Striker?team=1"`."""
    with_team = re.fullmatch(r"(.*)\?team=(-?\d{1,10})", key, re.DOTALL)
    return (with_team[1], int(with_team[2])) if with_team else (key, 0)


def for_behavior(values: Mapping[str, _T], behavior: BehaviorSpec, default: _T) -> _T:
    """Return the value under the behavior's key, which names its team, or else under its name."""
    return values.get(behavior.key, values.get(behavior.name, default))


def sensor_keys(names: Sequence[str]) -> list[str]:
    """Return a distinct Dict key for each name, changed only as far as trainers need."""
    keys: list[str] = []
    for position, name in enumerate(names):
        # torch refuses a dot, and a slash starts a new group in Minari's files.
        key = re.sub(r"[./]", "_", name) or f"obs_{position}"
        if _TORCH_ATTRIBUTES.fullmatch(key):
            key = f"obs_{key}"
        while key in keys:
            key = f"{key}_{position}"
        keys.append(key)
    return keys


def check_behavior_names(names: Iterable[str], known: Collection[str]) -> None:
    """Raise `ValueError` if one of `names` is not among `known`."""
    for name in names:
        if name not in known:
            raise ValueError(f"No behavior is called {name!r}. The behaviors are {list(known)}.")


def check_sensor_choices(
    choices: Iterable[str | int] | None, behaviors: Iterable[BehaviorSpec]
) -> None:
    """Raise `ValueError` if one of `choices` names no sensor of any of the behaviors."""
    sensors = {b.key: all_sensors(b) for b in behaviors}
    for choice in choices or ():
        if not any(sensor.is_called(choice) for own in sensors.values() for sensor in own):
            keys = {behavior: [sensor.key for sensor in own] for behavior, own in sensors.items()}
            raise ValueError(f"No sensor is called {choice!r}. The scene has {keys}.")


def flat_size(actions: ActionSpec) -> int:
    """Return the number of continuous actions plus that of all choices."""
    return actions.continuous + sum(actions.branches)

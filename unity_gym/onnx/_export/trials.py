"""Compares an exported model with the original, on random observations and masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._spaces import BehaviorSpaces
from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
from unity_gym._ticks import Actions, Observations, all_true
from unity_gym.onnx._runtime.model import Model, input_name

_TRIALS = 200
_STEPS_WITH_MEMORY = 5
TOLERANCE = 1e-3
_MOST_TIES = 2  # rounding can change the choice between two nearly equal scores


@dataclass
class Differences:
    """How many choices differed, and the largest gap in continuous actions or memory."""

    choices: int = 0
    gap: float = 0.0

    def add_choices(self, differs: NDArray[np.bool_]) -> None:
        """Count the rows in which some branch differs."""
        self.choices += int(differs.any(axis=1).sum())

    def add_gap(self, difference: NDArray[Any]) -> None:
        """Add the differences of a batch. A NaN is kept, so that it fails the check."""
        self.gap = float(np.abs(difference).max(initial=self.gap))

    def check(self, name: str, original: str) -> None:
        """Raise `ValueError` if they are more than rounding explains."""
        if self.choices > _MOST_TIES or not self.gap <= TOLERANCE:
            raise ValueError(
                f"{name} cannot be exported: on {_TRIALS} random observations, the ONNX model "
                f"differs from {original} in {self.choices} choices, and by up to {self.gap:.2g} "
                "in continuous actions or memory. A subclass may compute something outside its "
                "layers. No file was written."
            )


class Trial(NamedTuple):
    """Random inputs in Unity's form, with the exported model's actions and next memories."""

    sensors: Observations
    masks: NDArray[np.bool_]
    actions: Actions
    memories: NDArray[np.float32]

    def in_spaces(self, spaces: BehaviorSpaces) -> tuple[Any, NDArray[np.bool_]]:
        """Return the observations and the flat masks, as an env with these spaces gives them."""
        observations = spaces.observations.batch(self.sensors, len(self.masks))
        return observations, spaces.actions.flat_masks(self.masks)


def trials(
    data: bytes, behavior: BehaviorSpec, *, masked: bool = True, buffers_at: Sequence[int] = ()
) -> Iterator[Trial]:
    """Run a model's file on random batches. With a memory, they are steps of one episode."""
    exported, random = Model(data, "The exported model"), np.random.default_rng(0)
    spec, names = behavior.actions, list(map(input_name, behavior.sensors))
    steps = _STEPS_WITH_MEMORY if exported.memory_size else 1
    rows = _TRIALS // steps
    memories = np.zeros((rows, 1, exported.memory_size), np.float32)
    for _ in range(steps):
        sensors = tuple(_random_values(sensor, rows, random) for sensor in behavior.sensors)
        for index in buffers_at:  # half of a buffer is padding
            sensors[index][random.random(sensors[index].shape[:2]) < 0.5] = 0
        masks = (
            _random_masks(spec, rows, random) if masked else all_true((rows, sum(spec.branches)))
        )
        actions, memories = exported.decide(names, sensors, masks, memories, True, spec)
        yield Trial(sensors, masks, actions, memories[:, 0])


def _random_masks(spec: ActionSpec, rows: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """Return masks that allow about half of each branch."""
    masks = np.empty((rows, sum(spec.branches)), np.bool_)
    for branch in spec.branch_slices:
        draws = random.random(masks[:, branch].shape)
        masks[:, branch] = draws >= np.median(draws, axis=1, keepdims=True)
    return masks


def _random_values(sensor: SensorSpec, rows: int, random: np.random.Generator) -> NDArray[Any]:
    if sensor.dtype == np.uint8:
        return random.integers(256, size=(rows, *sensor.shape), dtype=np.uint8)
    return random.standard_normal((rows, *sensor.shape), np.float32)

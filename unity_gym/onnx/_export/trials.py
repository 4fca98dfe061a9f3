"""Compares an exported model with the original, on random observations and masks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._spaces import BehaviorSpaces
from unity_gym._specs import ActionSpec, SensorSpec
from unity_gym._ticks import Actions, all_true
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
    """Random inputs in the env's spaces, with the exported model's actions and next memories."""

    observations: Any
    flat_masks: NDArray[np.bool_]
    actions: Actions
    memories: NDArray[np.float32]


def trials(exported: Model, spaces: BehaviorSpaces, *, masked: bool = True) -> Iterator[Trial]:
    """Run the exported model on random batches. With a memory, they are steps of one episode."""
    spec, sensors, random = spaces.actions.spec, spaces.behavior.sensors, np.random.default_rng(0)
    (steps, rows), names = trial_sizes(exported.memory_size), list(map(input_name, sensors))
    memories = np.zeros((rows, 1, exported.memory_size), np.float32)
    for _ in range(steps):
        raw = tuple(random_observations(sensor, rows, random) for sensor in sensors)
        masks = random_masks(spec, rows, random) if masked else all_true((rows, sum(spec.branches)))
        actions, memories = exported.decide(names, raw, masks, memories, True, spec)
        observations = spaces.observations.batch(raw, rows)
        yield Trial(observations, spaces.actions.flat_masks(masks), actions, memories[:, 0])


def trial_sizes(memory_size: int) -> tuple[int, int]:
    """Return how many steps to try, and how many rows in each."""
    steps = _STEPS_WITH_MEMORY if memory_size else 1
    return steps, _TRIALS // steps


def random_masks(spec: ActionSpec, rows: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """Return masks that allow about half of each branch."""
    masks = np.empty((rows, sum(spec.branches)), np.bool_)
    for branch in spec.branch_slices:
        draws = random.random(masks[:, branch].shape)
        masks[:, branch] = draws >= np.median(draws, axis=1, keepdims=True)
    return masks


def random_observations(sensor: SensorSpec, rows: int, random: np.random.Generator) -> NDArray[Any]:
    """Return a batch of a sensor's values."""
    if sensor.dtype == np.uint8:
        return random.integers(256, size=(rows, *sensor.shape), dtype=np.uint8)
    return random.standard_normal((rows, *sensor.shape), np.float32)

"""The result of a step or reset, for a fixed number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from unity_gym._runner.collectors.group_step import GroupStep
from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Index, Observations, all_true


@dataclass(eq=False, slots=True)
class Step:
    """A row for each slot. Nothing else holds these arrays, so the caller may have them.

    Where a row's episode ended, its reward is the end's.
    """

    observations: Observations
    masks: NDArray[np.bool_]
    rewards: NDArray[np.float64]
    group_rewards: NDArray[np.float64]
    deciding: NDArray[np.bool_]
    ends: dict[int, EpisodeEnd] = field(default_factory=dict)  # by row

    @classmethod
    def empty(cls, behavior: BehaviorSpec, size: int) -> "Step":
        """Return a step in which no row decides, and whose observations are yet to be filled in."""
        return cls(
            tuple(np.empty((size, *sensor.shape), sensor.dtype) for sensor in behavior.sensors),
            np.empty((size, sum(behavior.actions.branches)), np.bool_),
            np.zeros(size),
            np.zeros(size),
            np.zeros(size, np.bool_),
        )

    @classmethod
    def of_all(cls, batch: DecisionBatch) -> "Step":
        """Return a step whose rows are those of `batch`."""
        return cls(
            tuple(map(np.ndarray.copy, batch.observations)),
            batch.masks.copy(),
            batch.rewards.copy(),
            batch.group_rewards.copy(),
            all_true(len(batch.slots)),
        )

    def copy_view(self, source: "DecisionBatch | Step", picks: Index, rows: Index) -> None:
        """Give `rows` what the agents `picks` of `source` see: their observations and masks."""
        for sensor, values in zip(self.observations, source.observations, strict=True):
            sensor[rows] = values[picks]
        self.masks[rows] = source.masks[picks]


_S = TypeVar("_S", Step, GroupStep)


def joined_steps(steps: Sequence[_S]) -> _S:
    """Return the rows of several players, one player after another, in new arrays."""
    names = [each.name for each in fields(steps[0]) if each.name not in ("observations", "ends")]
    arrays: dict[str, Any] = {n: np.concatenate([getattr(s, n) for s in steps]) for n in names}
    sensors = zip(*[step.observations for step in steps], strict=True)
    joined = type(steps[0])(tuple(map(np.concatenate, sensors)), **arrays)
    first_row = 0
    for step in steps:
        joined.ends.update({first_row + row: end for row, end in step.ends.items()})
        first_row += len(step.masks)
    return joined

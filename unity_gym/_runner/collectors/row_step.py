"""The result of a step or reset, for a fixed number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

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
            tuple([sensor.copy() for sensor in batch.observations]),
            batch.masks.copy(),
            batch.rewards.copy(),
            batch.group_rewards.copy(),
            all_true(len(batch.slots)),
        )

    @classmethod
    def joined(cls, steps: Sequence["Step"]) -> "Step":
        """Return the rows of several players, one after another."""
        if len(steps) == 1:
            return steps[0]
        ends, first_row = {}, 0
        for step in steps:
            ends.update({first_row + row: end for row, end in step.ends.items()})
            first_row += len(step.rewards)
        return cls(
            tuple(map(np.concatenate, zip(*(step.observations for step in steps), strict=True))),
            np.concatenate([step.masks for step in steps]),
            np.concatenate([step.rewards for step in steps]),
            np.concatenate([step.group_rewards for step in steps]),
            np.concatenate([step.deciding for step in steps]),
            ends,
        )

    def copy_view(self, source: "DecisionBatch | Step", picks: Index, rows: Index) -> None:
        """Give `rows` what the agents `picks` of `source` see: their observations and masks."""
        for sensor, values in zip(self.observations, source.observations, strict=True):
            sensor[rows] = values[picks]
        self.masks[rows] = source.masks[picks]

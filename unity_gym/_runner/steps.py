"""The result of a step or reset, for a fixed number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unity_gym._episodes import Ending
from unity_gym._ticks import Observations


@dataclass(eq=False, slots=True)
class Step:
    """A row for each slot. Nothing else holds these arrays, but for `masks`.

    Where a row's episode ended, its reward is the ending's and its observation is the next
    episode's first, if that has come.
    """

    observations: Observations
    masks: NDArray[np.bool_]
    rewards: NDArray[np.float64]
    group_rewards: NDArray[np.float64]
    deciding: NDArray[np.bool_]
    endings: dict[int, Ending]  # by row

    def flags(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return which rows terminated, and which were truncated."""
        terminated, truncated = np.zeros(len(self.rewards), bool), np.zeros(len(self.rewards), bool)
        for row, ending in self.endings.items():
            (truncated if ending.truncated else terminated)[row] = True
        return terminated, truncated


def joined(steps: Sequence[Step]) -> Step:
    """Return the rows of several players, one after another."""
    if len(steps) == 1:
        return steps[0]
    endings, first_row = {}, 0
    for step in steps:
        endings.update({first_row + row: ending for row, ending in step.endings.items()})
        first_row += len(step.rewards)
    return Step(
        tuple(map(np.concatenate, zip(*(step.observations for step in steps), strict=True))),
        np.concatenate([step.masks for step in steps]),
        np.concatenate([step.rewards for step in steps]),
        np.concatenate([step.group_rewards for step in steps]),
        np.concatenate([step.deciding for step in steps]),
        endings,
    )

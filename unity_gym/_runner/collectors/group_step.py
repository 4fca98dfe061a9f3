"""The result of a step or reset, with a row for each group and a column for each member."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._runner.episodes import DecisionBatch
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Index, Observations


class GroupEnd(NamedTuple):
    """The end of a row's episode: the final observations of its last members, by column."""

    finals: dict[int, Observations]
    truncated: bool


@dataclass(eq=False, slots=True)
class GroupStep:
    """What the members see, and what has happened since the caller's last actions.

    The arrays are contiguous, and begin with the axes (rows, members). An absent member sees zeros,
    with no mask.
    """

    observations: Observations
    masks: NDArray[np.bool_]
    alive: NDArray[np.bool_]
    deciding: NDArray[np.bool_]
    starts: NDArray[np.bool_]
    agent_rewards: NDArray[np.float64]  # without the group's
    group_rewards: NDArray[np.float64]  # (rows,)
    ends: dict[int, GroupEnd] = field(default_factory=dict)  # by row

    @classmethod
    def empty(cls, behavior: BehaviorSpec, rows: int, members: int) -> "GroupStep":
        """Return a step in which every member is absent."""
        shape = rows, members
        return cls(
            tuple(np.zeros((*shape, *sensor.shape), sensor.dtype) for sensor in behavior.sensors),
            np.ones((*shape, sum(behavior.actions.branches)), np.bool_),
            np.zeros(shape, np.bool_),
            np.zeros(shape, np.bool_),
            np.zeros(shape, np.bool_),
            np.zeros(shape),
            np.zeros(rows),
        )

    def widen(self, members: int) -> None:
        """Add absent members to every row, until it has this many."""

        def padded(array: NDArray[Any], fill: bool = False) -> NDArray[Any]:
            more = np.full((len(array), members - array.shape[1], *array.shape[2:]), fill)
            return np.ascontiguousarray(np.concatenate([array, more], axis=1))

        self.observations = tuple(map(padded, self.observations))
        self.masks = padded(self.masks, fill=True)
        self.alive, self.deciding, self.starts, self.agent_rewards = map(
            padded, (self.alive, self.deciding, self.starts, self.agent_rewards)
        )

    def begin_next(self) -> None:
        """Forget what has happened, and keep what the members see."""
        for array in (self.deciding, self.starts, self.agent_rewards, self.group_rewards):
            array.fill(0)
        self.ends = {}

    def show_decisions(self, batch: DecisionBatch, picks: Index, places: NDArray[np.intp]) -> None:
        """Show the agents `picks` of a batch, each at its place: row * members + column."""
        size = self.alive.size
        for sensor, values in zip(self.observations, batch.observations, strict=True):
            sensor.reshape(size, *values.shape[1:])[places] = values[picks]
        if self.masks.size:
            self.masks.reshape(size, -1)[places] = batch.masks[picks]
        self.alive.put(places, True)
        self.deciding.put(places, True)
        earned = (batch.rewards - batch.group_rewards)[picks]
        earned[self.starts.take(places)] = 0
        self.agent_rewards.put(places, self.agent_rewards.take(places) + earned)

    def show_absent(self, row: int, column: int) -> None:
        """Take a member out."""
        for sensor in self.observations:
            sensor[row, column] = 0
        self.masks[row, column], self.alive[row, column] = True, False

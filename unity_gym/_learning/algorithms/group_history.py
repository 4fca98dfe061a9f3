"""Who was alive in each group, and what each member saw and did. MA-POCA's critic reads this.

An observation is stored once, however many groupmates' steps refer to it. Both observations and
lineups, which are the members of a group at one moment, have numbers that stay valid.
"""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from unity_gym._learning.algorithms.rollout import Indices
from unity_gym._learning.learner import Decisions, Transitions
from unity_gym._learning.row_table import RowTable, take_rows, with_room
from unity_gym._ticks import Observations

NOBODY = -1
_Rows = TypeVar("_Rows")
_EPISODE = np.dtype(
    [
        ("is_alive", np.bool_),
        ("group", np.int64),
        ("observation", np.int64),  # its latest
        ("lineup", np.int64),  # at its latest decision
        ("rewards", np.float64),  # its own and its groupmates' own, since its last transition
    ]
)


class _Numbered(Generic[_Rows]):
    """Rows whose numbers outlast the removal of other rows."""

    def __init__(self) -> None:
        self.table, self._numbers = RowTable[_Rows](), np.zeros(0, np.int64)
        self._count = self._next_number = 0

    def add(self, rows: _Rows, count: int) -> Indices:
        first, self._count = self._count, self._count + count
        numbers, self._next_number = self._next_number + np.arange(count), self._next_number + count
        self._numbers = with_room(self._numbers, self._count)
        self.table[slice(first, self._count)], self._numbers[first : self._count] = rows, numbers
        return numbers

    def places(self, numbers: Indices) -> Indices:
        return self._numbers[: self._count].searchsorted(numbers)

    def keep(self, numbers: Indices) -> None:
        places = self.places(np.unique(numbers[numbers != NOBODY]))
        self._count = len(places)
        self._numbers[: self._count] = self._numbers[places]
        self.table[slice(0, self._count)] = self.table[places]


class Outcomes(NamedTuple):
    """For each of some transitions: the numbers of its observations and lineups, and its reward."""

    observation: Indices
    lineup: Indices
    next_observation: Indices
    next_lineup: Indices
    is_final: NDArray[np.bool_]  # the whole group's episode has terminated
    rewards: NDArray[np.float64]  # its own, its groupmates' own, and the group's


class GroupHistory:
    """Follows the members of all groups. An agent without a group is a group of its own."""

    def __init__(self, action_size: int) -> None:
        self._action_size = action_size
        self._observations = _Numbered[tuple[Observations, NDArray[np.float32]]]()
        self._lineups, self._width = _Numbered[Indices](), 1
        self._episodes = np.zeros(0, _EPISODE)
        self._after_deaths: dict[int, int] = {}  # by group: a lineup that lacks those who return

    @property
    def most_members(self) -> int:
        """The size of the largest lineup so far."""
        return self._width

    def decide(self, decisions: Decisions, actions: NDArray[np.float32]) -> None:
        """Take in decisions, with the actions that were chosen as `flat_actions` gives them."""
        numbers = decisions.episodes
        episodes = self._episodes = with_room(self._episodes, numbers.max() + 1)
        if len(new := np.flatnonzero(decisions.steps == 0)):
            episodes["observation"][numbers[new]] = self._add(
                take_rows(decisions.sensors, new), len(new)
            )
            episodes["rewards"][numbers[new]] = 0
        episodes["is_alive"][numbers] = True
        episodes["group"][numbers] = np.where(decisions.groups, decisions.groups, -1 - numbers)
        places = self._observations.places(episodes["observation"][numbers])
        self._observations.table.columns[1][places] = actions
        groups, which = np.unique(episodes["group"][numbers], return_inverse=True)
        lineups = self._line_up(groups, episodes["is_alive"])
        episodes["lineup"][numbers] = lineups[which]
        for group in self._after_deaths.keys() & set(groups.tolist() if self._after_deaths else ()):
            now, before = self._lineups.places(
                np.array([lineups[groups.searchsorted(group)], self._after_deaths[group]])
            )
            self._lineups.table.columns[before] = self._lineups.table.columns[now]
        self._after_deaths.clear()

    def leave(self, episodes: list[int]) -> None:
        """Take members out of their groups."""
        self._episodes = with_room(self._episodes, max(episodes) + 1)
        self._episodes["is_alive"][episodes] = False

    def complete(self, transitions: Transitions) -> Outcomes:
        """Take in what came of decisions. The dead go on with the value of the survivors."""
        episodes, numbers = self._episodes, transitions.decisions.episodes
        before = episodes[numbers]
        episodes["observation"][numbers] = following = self._add(
            transitions.next_sensors, len(numbers)
        )
        groups, which = np.unique(before["group"], return_inverse=True)
        goes_on = episodes["is_alive"].copy()
        goes_on[numbers[transitions.truncated]] = True
        is_final = ~np.isin(before["group"], episodes["group"][goes_on])
        goes_on[numbers[is_final]] = True  # novelty goes on after the end, so it needs a value
        lineups = self._line_up(groups, goes_on)[which]
        has_died = transitions.terminated & np.isin(
            before["group"], episodes["group"][episodes["is_alive"]]
        )
        self._after_deaths = dict(
            zip(before["group"][has_died].tolist(), lineups[has_died].tolist(), strict=True)
        )

        goes_on[numbers] = True
        earners, places = self._members_of(groups, goes_on)
        own_rewards = transitions.rewards - transitions.group_rewards
        episodes["rewards"][earners] += np.bincount(which, own_rewards)[places]
        rewards = episodes["rewards"][numbers] + transitions.group_rewards
        episodes["rewards"][numbers] = 0
        return Outcomes(
            before["observation"], before["lineup"], following, lineups, is_final, rewards
        )

    def sensors(self, observations: Indices) -> Observations:
        """Return the sensors' values of these observations."""
        return take_rows(
            self._observations.table.columns[0], self._observations.places(observations)
        )

    def groups(self, lineups: Indices, own: Indices) -> tuple[Any, ...]:
        """Return the arrays of `Groups` for these lineups, with each row's own observation."""
        numbers = self._lineups.table[self._lineups.places(lineups)]
        present, members = numbers != NOBODY, np.zeros_like(numbers)
        distinct, members[present] = np.unique(numbers[present], return_inverse=True)
        sensors, actions = self._observations.table[self._observations.places(distinct)]
        return sensors, actions, members, present, numbers == own[:, None]

    def keep(self, lineups: Indices, observations: Indices) -> None:
        """Drop all but these, and what decisions without an outcome need."""
        self._after_deaths.clear()
        episodes = self._episodes[self._episodes["group"] != 0]  # also the dead, who may be waiting
        self._lineups.keep(lineups := np.concatenate([lineups, episodes["lineup"]]))
        in_lineups = self._lineups.table[self._lineups.places(lineups)].ravel()
        self._observations.keep(np.concatenate([observations, in_lineups, episodes["observation"]]))

    def _add(self, sensors: Observations, count: int) -> Indices:
        actions = np.zeros((count, self._action_size), np.float32)
        return self._observations.add((sensors, actions), count)

    def _members_of(self, groups: Indices, is_member: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """Return the members of these sorted groups, and for each its group's place among them."""
        numbers = np.flatnonzero(is_member)
        own = self._episodes["group"][numbers]
        places = groups.searchsorted(own).clip(max=len(groups) - 1)
        is_wanted = groups[places] == own
        return numbers[is_wanted], places[is_wanted]

    def _line_up(self, groups: Indices, is_member: NDArray[np.bool_]) -> Indices:
        numbers, rows = self._members_of(groups, is_member)
        order = np.argsort(rows, kind="stable")
        numbers, rows = numbers[order], rows[order]
        columns = np.arange(len(rows)) - rows.searchsorted(rows)
        if (more := int(columns.max()) + 1 - self._width) > 0:
            self._width += more
            if hasattr(table := self._lineups.table, "columns"):
                table.columns = np.pad(table.columns, [(0, 0), (0, more)], constant_values=NOBODY)
        lineups = np.full((len(groups), self._width), NOBODY)
        lineups[rows, columns] = self._episodes["observation"][numbers]
        return self._lineups.add(lineups, len(groups))

"""The buffer of an on-policy learner: trajectories of at most `time_horizon` steps of one agent."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._learning.learner import Decisions
from unity_gym._learning.row_table import RowTable, take_rows, with_room

Indices = NDArray[np.int64]
_NONE = -1


class Links(NamedTuple):
    """Where each step belongs."""

    trajectory: Indices
    place: Indices  # in its trajectory, from 0
    state: Indices  # the row of `Rollout.states` before the step
    next_state: Indices


class Trajectories(NamedTuple):
    """The steps of closed trajectories. Each trajectory's are together, and in order."""

    rows: Indices  # of `Rollout.steps`
    links: Links

    @property
    def is_last(self) -> NDArray[np.bool_]:
        """True for each trajectory's last step."""
        return np.append(self.links.place[1:] == 0, True)


class Rollout:
    """Holds steps until an update has used them. A state is stored once for both of its steps.

    The learner chooses what a state and a step hold: any nested tuples of arrays.

    Attributes:
        size: The steps of the closed trajectories, each padded to whole sequences, as Unity counts.
        step_count: How many rows of `steps` are in use.
    """

    def __init__(self, time_horizon: int, sequence_length: int) -> None:
        self._time_horizon, self._sequence_length = time_horizon, sequence_length
        self.states, self.steps, self._links = RowTable[Any](), RowTable[Any](), RowTable[Links]()
        self.size = self._state_count = self.step_count = self._trajectory_count = 0
        self._latest = np.zeros(0, np.int64)  # by episode: the last step of its open trajectory

    def add(
        self,
        decisions: Decisions,
        states: Any,
        steps: Any,
        next_states: Any,
        is_last: NDArray[np.bool_],
    ) -> None:
        """Take in one step of each of these episodes."""
        episodes, count = decisions.episodes, len(is_last)
        self._latest = with_room(self._latest, episodes.max() + 1, _NONE)
        if len(beginning := episodes[decisions.steps == 0]):
            self._close(beginning)  # those whose earlier episode was cut off
        latest = self._latest[episodes]
        trajectory, place, state = np.zeros((3, count), np.int64)
        if (goes_on := latest != _NONE).any():
            trajectory, place, _, state = self._links[latest]
            place += 1
        if len(new := np.flatnonzero(~goes_on)):
            trajectory[new] = self._trajectory_count + np.arange(len(new))
            place[new], state[new] = 0, self._add_states(take_rows(states, new), len(new))
            self._trajectory_count += len(new)
        rows = slice(self.step_count, self.step_count + count)
        self.steps[rows] = steps
        self._links[rows] = Links(trajectory, place, state, self._add_states(next_states, count))
        self._latest[episodes], self.step_count = np.arange(rows.start, rows.stop), rows.stop
        if len(complete := episodes[is_last | (place + 1 >= self._time_horizon)]):
            self._close(complete)

    def close_all(self) -> None:
        """End every trajectory where it is."""
        self._close(np.arange(len(self._latest)))

    def closed(self) -> Trajectories:
        """Return the trajectories that an update may use."""
        rows = np.flatnonzero(~self._is_open())
        rows = rows[np.argsort(self._links.columns.trajectory[rows], kind="stable")]
        return Trajectories(rows, self._links[rows])

    def drop_closed(self) -> None:
        """Keep only the open trajectories, at the front of the tables."""
        rows = np.flatnonzero(self._is_open())
        links = self._links[rows]
        states = np.union1d(links.state, links.next_state)
        if len(rows):
            self.states[slice(0, len(states))] = self.states[states]
            self.steps[slice(0, len(rows))] = self.steps[rows]
            self._links[slice(0, len(rows))] = links._replace(
                state=states.searchsorted(links.state),
                next_state=states.searchsorted(links.next_state),
            )
        is_open = self._latest != _NONE
        self._latest[is_open] = rows.searchsorted(self._latest[is_open])
        self.size, self._state_count, self.step_count = 0, len(states), len(rows)

    def _add_states(self, states: Any, count: int) -> Indices:
        first, self._state_count = self._state_count, self._state_count + count
        self.states[slice(first, self._state_count)] = states
        return np.arange(first, self._state_count)

    def _close(self, episodes: Indices) -> None:
        latest = self._latest[episodes]
        if len(latest := latest[latest != _NONE]):
            sequences = self._links.columns.place[latest] // self._sequence_length + 1
            self.size += int(sequences.sum()) * self._sequence_length
            self._latest[episodes] = _NONE

    def _is_open(self) -> NDArray[np.bool_]:
        trajectory = self._links.columns.trajectory[: self.step_count]
        return np.isin(trajectory, trajectory[self._latest[self._latest != _NONE]])

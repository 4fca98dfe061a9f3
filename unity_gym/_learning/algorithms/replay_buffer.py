"""The buffer of an off-policy learner: its latest steps, with each observation stored once."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from unity_gym._learning.algorithms.rollout import Indices
from unity_gym._learning.learner import Transitions
from unity_gym._learning.row_table import RowTable, map_arrays, take_rows, with_room
from unity_gym._ticks import Observations

_NONE = -1


class State(NamedTuple):
    """What an agent observed, and what it could choose."""

    sensors: Observations
    masks: NDArray[np.bool_]


class Step(NamedTuple):
    """What it did, and what came of that."""

    state: Indices  # a row of the states
    next_state: Indices
    place: Indices  # in its episode
    following: Indices  # the number of its episode's next step, if that has come
    memories: NDArray[np.float32]
    continuous: NDArray[np.float32]  # as the game got them
    discrete: NDArray[np.int64]
    rewards: NDArray[np.float64]  # the game's
    terminated: NDArray[np.bool_]


class ReplayBuffer:
    """A ring of steps. They are numbered from 0, and a step's row is its number modulo the size."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._count = capacity, 0
        self.steps = RowTable[Step](capacity)
        # Each episode has one state more than it has steps. Rows cost nothing until they are used.
        self.states = RowTable[State](capacity + capacity // 4 + 1024)
        self._uses = np.zeros(0, np.int8)  # by state: how many steps refer to it
        self._unused: list[int] = []
        self._state_count = 0
        self._latest = np.zeros(0, np.int64)  # by episode: the number of its latest step

    def __len__(self) -> int:
        return min(self._count, self._capacity)

    def add(self, transitions: Transitions) -> None:
        """Take in one step of each of some episodes."""
        for first in range(0, transitions.size, self._capacity):
            is_whole = transitions.size <= self._capacity
            self._add(
                transitions
                if is_whole
                else take_rows(transitions, slice(first, first + self._capacity))
            )

    def sample(
        self, count: int, length: int, random: np.random.Generator
    ) -> tuple[Indices, NDArray[np.bool_]]:
        """Return the rows of (count, length) steps in sequence, and which are not padding."""
        rows, real = np.zeros((count, length), np.int64), np.ones((count, length), np.bool_)
        rows[:, 0] = random.integers(len(self), size=count)
        if length > 1:
            steps = self.steps.columns
            if len(starts := np.flatnonzero(steps.place[: len(self)] % length == 0)):
                rows[:, 0] = random.choice(starts, count)
            for place in range(1, length):
                following = steps.following[rows[:, place - 1]]
                real[:, place] = goes_on = following != _NONE
                rows[:, place] = np.where(goes_on, following % self._capacity, rows[:, place - 1])
        return rows, real

    def state(self) -> dict[str, Any]:
        """Return its contents as tensors that share its memory."""
        if not self._count:
            return {}
        states, steps = self.states[slice(self._state_count)], self.steps[slice(len(self))]
        tensors = map_arrays(torch.from_numpy, (tuple(states), tuple(steps)))
        return {"states": tensors[0], "steps": tensors[1], "count": self._count}

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned. Of a larger buffer, it keeps the newest steps."""
        if not state:
            return
        states, steps = map_arrays(torch.Tensor.numpy, (state["states"], state["steps"]))
        states, steps, saved = State(*states), Step(*steps), len(steps[0])
        self._count = min(saved, self._capacity)
        first = state["count"] - self._count
        steps = take_rows(steps, np.arange(first, state["count"]) % saved)
        used, places = np.unique([steps.state, steps.next_state], return_inverse=True)
        following = np.where(steps.following == _NONE, _NONE, steps.following - first)
        before, after = places.reshape(2, -1)
        self.steps[slice(self._count)] = steps._replace(
            state=before, next_state=after, following=following
        )
        self._uses, self._state_count = np.bincount(places.ravel()).astype(np.int8), len(used)
        for part in np.array_split(np.arange(len(used)), -(-len(used) // 1024)):  # to save memory
            self.states[part] = take_rows(states, used[part])

    def _add(self, transitions: Transitions) -> None:
        decisions, choice, count = transitions.decisions, transitions.choice, transitions.size
        numbers, self._count = self._count + np.arange(count), self._count + count
        rows = numbers % self._capacity
        if len(replaced := rows[numbers >= self._capacity]):
            self._release(replaced)
        self._latest = with_room(self._latest, decisions.episodes.max() + 1, _NONE)
        latest, self._latest[decisions.episodes] = self._latest[decisions.episodes], numbers
        goes_on = (decisions.steps > 0) & (latest >= max(0, self._count - self._capacity))
        state = np.zeros(count, np.int64)
        if len(earlier := latest[goes_on] % self._capacity):
            state[goes_on] = self.steps.columns.next_state[earlier]
            self.steps.columns.following[earlier] = numbers[goes_on]
            self._uses[state[goes_on]] += 1
        if len(new := np.flatnonzero(~goes_on)):
            state[new] = self._add_states(take_rows(State(decisions.sensors, decisions.masks), new))
        self.steps[rows] = Step(
            state,
            self._add_states(State(transitions.next_sensors, transitions.next_masks)),
            *(decisions.steps, np.full(count, _NONE), decisions.memories),
            *(choice.continuous, choice.discrete.astype(np.int64)),
            *(transitions.rewards, transitions.terminated),
        )

    def _add_states(self, states: State) -> Indices:
        count = len(states.masks)
        if (missing := count - len(self._unused)) > 0:
            self._unused += range(self._state_count, self._state_count + missing)
            self._state_count += missing
            self._uses = with_room(self._uses, self._state_count)
        rows = np.array(self._unused[-count:])
        del self._unused[-count:]
        self.states[rows], self._uses[rows] = states, 1
        return rows

    def _release(self, rows: Indices) -> None:
        states = np.append(self.steps.columns.state[rows], self.steps.columns.next_state[rows])
        np.subtract.at(self._uses, states, 1)
        self._unused += np.unique(states[self._uses[states] == 0]).tolist()

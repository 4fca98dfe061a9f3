"""The episodes that one behavior's agents are playing, as arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._learning.learner import Choice, Decisions, Learner, Transitions
from unity_gym._learning.number_gate import Checked
from unity_gym._learning.row_table import RowTable, take_rows, with_room
from unity_gym._spaces.actions import no_op
from unity_gym._specs import ActionSpec

Opponent = Callable[[Decisions], Choice]  # plays in the place of the learner

_NO_EPISODE = -1


class OpenEpisodes:
    """Numbers the episodes, and keeps each one's latest decision until its outcome has come."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self._numbers = np.zeros(0, np.int64)  # by slot
        self._unused: list[int] = []
        self._count = 0
        self._latest = RowTable[tuple[Decisions, Choice]]()
        fields = [
            ("opponent", object),
            ("learns", np.bool_),
            ("has_decided", np.bool_),  # and waits for the outcome
            ("is_idle", np.bool_),  # that decision had no usable observation
            ("steps", np.int64),
            ("length", np.int64),
            ("total", np.float64),
            ("group_total", np.float64),
            ("memory", np.float32, (learner.memory_size,)),
        ]
        self._episodes = np.zeros(0, fields)

    def begin(self, slots: NDArray[np.int64], opponents: list[Opponent | None]) -> None:
        """Begin an episode in each slot. The learner plays, and learns from, those with None."""
        self.forget(slots)
        numbers = [self._unused.pop() if self._unused else self._new_number() for _ in opponents]
        self._numbers[slots] = numbers
        self._episodes = with_room(self._episodes, self._count)
        self._episodes[numbers] = 0
        self._episodes["opponent"][numbers] = opponents
        self._episodes["learns"][numbers] = [opponent is None for opponent in opponents]

    def forget(self, slots: NDArray[np.int64] | None = None) -> None:
        """Take the episodes out of these slots, or out of all, and free their numbers."""
        self.free(self.detach(np.arange(len(self._numbers)) if slots is None else slots))

    def detach(self, slots: NDArray[np.int64]) -> list[int]:
        """Take the episodes out of these slots, and return their numbers, which stay in use."""
        numbers = self.numbers_of(slots)
        self._numbers[slots] = _NO_EPISODE
        if left := list(dict.fromkeys(numbers[numbers != _NO_EPISODE].tolist())):
            self.learner.leave(left)
        return left

    def free(self, numbers: list[int]) -> None:
        """Let new episodes have these numbers."""
        self._unused += numbers

    def numbers_of(self, slots: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the number of each slot's episode, or -1."""
        self._numbers = with_room(self._numbers, int(slots.max(initial=0)) + 1, _NO_EPISODE)
        return self._numbers[slots]

    def are_vacant(self, slots: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return True for each slot that has no episode."""
        return np.equal(self.numbers_of(slots), _NO_EPISODE)

    def awaits_outcome(self, numbers: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return True for each episode in which a decision of the learner is open."""
        is_open: NDArray[np.bool_] = numbers != _NO_EPISODE
        is_open[is_open] = self._episodes["has_decided"][numbers[is_open]]
        return is_open

    def complete(
        self,
        numbers: NDArray[np.int64],
        seen: Checked,
        masks: NDArray[np.bool_],
        terminated: NDArray[np.bool_],
        truncated: NDArray[np.bool_],
    ) -> Transitions | None:
        """Give each open decision its outcome. Return the usable transitions, if there are any."""
        episodes = self._episodes
        episodes["has_decided"][numbers] = False
        episodes["total"][numbers] = returns = episodes["total"][numbers] + seen.rewards
        group_returns = episodes["group_total"][numbers] + seen.group_rewards
        episodes["group_total"][numbers] = group_returns
        outcome = seen.rewards, seen.group_rewards, seen.sensors, masks, terminated, truncated
        totals = returns, group_returns, episodes["length"][numbers]
        is_left_out = episodes["is_idle"][numbers] | seen.has_bad_sensor | seen.has_bad_reward
        if np.count_nonzero(is_left_out):
            episodes["steps"][numbers[is_left_out]] = 0
            episodes["is_idle"][numbers] = False
            if is_left_out.all():
                return None
            numbers, outcome, totals = take_rows((numbers, outcome, totals), ~is_left_out)
        decisions, choice = self._latest[numbers]
        return Transitions(decisions, choice, *outcome, *totals)

    def act(
        self,
        slots: NDArray[np.int64],
        seen: Checked,
        masks: NDArray[np.bool_],
        groups: NDArray[np.int64],
        spec: ActionSpec,
    ) -> tuple[Choice, int]:
        """Return each agent's actions, and how many of the agents are opponents.

        No policy sees an unusable observation. That agent does nothing, and keeps its memory.
        """
        numbers, episodes, is_idle = self._numbers[slots], self._episodes, seen.has_bad_sensor
        memories, steps = episodes["memory"][numbers], episodes["steps"][numbers]
        decisions = Decisions(seen.sensors, masks, memories, numbers, steps, groups)
        episodes["steps"][numbers] = steps + 1
        episodes["length"][numbers] += 1
        episodes["has_decided"][numbers] = learns = episodes["learns"][numbers]
        if learns.all() and not np.count_nonzero(is_idle):
            return self._choose(None, decisions), 0
        episodes["is_idle"][numbers] = is_idle
        opponents: NDArray[Any] = episodes["opponent"][numbers]
        choices = RowTable[Choice](len(slots))
        for opponent in dict.fromkeys(opponents[~is_idle].tolist()):
            rows = np.flatnonzero(np.equal(opponents, np.array(opponent)) & ~is_idle)
            choices[rows] = self._choose(opponent, take_rows(decisions, rows))._replace(notes=())
        if len(rows := np.flatnonzero(is_idle)):
            nothing = no_op(spec, masks[rows])
            choices[rows] = Choice(nothing.continuous, nothing.discrete, memories[rows])
        return choices.columns, int(np.count_nonzero(~learns))

    def _choose(self, opponent: Opponent | None, decisions: Decisions) -> Choice:
        choice, numbers = (opponent or self.learner.act)(decisions), decisions.episodes
        self._episodes["memory"][numbers] = choice.memories
        if opponent is None:
            self._latest[numbers] = decisions, choice
        return choice

    def _new_number(self) -> int:
        self._count += 1
        return self._count - 1

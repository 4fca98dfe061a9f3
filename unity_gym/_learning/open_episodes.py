"""The episodes that one behavior's agents are playing, as arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._learning.learner import Choice, Decisions, Learner, Policy, Transitions
from unity_gym._learning.row_table import RowTable, take_rows, with_room
from unity_gym._ticks import Observations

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
            ("policy", object),
            ("learns", np.bool_),
            ("has_decided", np.bool_),  # and waits for the outcome
            ("steps", np.int64),
            ("total", np.float64),
            ("group_total", np.float64),
            ("memory", np.float32, (learner.memory_size,)),
        ]
        self._episodes = np.zeros(0, fields)

    def begin(self, slots: NDArray[np.int64], policies: list[Policy]) -> None:
        """Begin an episode in each slot. The learner learns from those that it plays itself."""
        self.forget(slots)
        numbers = [self._unused.pop() if self._unused else self._new_number() for _ in policies]
        self._numbers[slots] = numbers
        self._episodes = with_room(self._episodes, self._count)
        self._episodes[numbers] = 0
        self._episodes["policy"][numbers] = policies
        self._episodes["learns"][numbers] = [policy is self.learner for policy in policies]

    def forget(self, slots: NDArray[np.int64] | None = None) -> None:
        """Take the episodes out of these slots, or out of all, and free their numbers."""
        self.free(self.detach(np.arange(len(self._numbers)) if slots is None else slots))

    def detach(self, slots: NDArray[np.int64]) -> list[int]:
        """Take the episodes out of these slots, and return their numbers, which stay in use."""
        numbers = self.numbers_of(slots)
        self._numbers[slots] = _NO_EPISODE
        return list(dict.fromkeys(numbers[numbers != _NO_EPISODE].tolist()))

    def free(self, numbers: list[int]) -> None:
        """Let new episodes have these numbers."""
        self._unused += numbers

    def numbers_of(self, slots: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the number of each slot's episode, or -1."""
        self._numbers = with_room(self._numbers, int(slots.max(initial=0)) + 1, _NO_EPISODE)
        return self._numbers[slots]

    def awaits_outcome(self, numbers: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return True for each episode in which a decision of the learner is open."""
        is_open: NDArray[np.bool_] = numbers != _NO_EPISODE
        is_open[is_open] = self._episodes["has_decided"][numbers[is_open]]
        return is_open

    def complete(
        self,
        numbers: NDArray[np.int64],
        rewards: NDArray[np.float64],
        group_rewards: NDArray[np.float64],
        sensors: Observations,
        masks: NDArray[np.bool_],
        terminated: NDArray[np.bool_],
        truncated: NDArray[np.bool_],
    ) -> Transitions:
        """Give each open decision its outcome."""
        episodes = self._episodes
        episodes["has_decided"][numbers] = False
        episodes["total"][numbers] = returns = episodes["total"][numbers] + rewards
        group_returns = episodes["group_total"][numbers] + group_rewards
        episodes["group_total"][numbers] = group_returns
        outcome = rewards, group_rewards, sensors, masks, terminated, truncated
        decisions, choice = self._latest[numbers]
        return Transitions(decisions, choice, *outcome, returns, group_returns)

    def act(
        self,
        slots: NDArray[np.int64],
        sensors: Observations,
        masks: NDArray[np.bool_],
        groups: NDArray[np.int64],
    ) -> tuple[Choice, int]:
        """Return each agent's actions, and how many of them a snapshot chose."""
        numbers, episodes = self._numbers[slots], self._episodes
        memories, steps = episodes["memory"][numbers], episodes["steps"][numbers]
        decisions = Decisions(sensors, masks, memories, numbers, steps, groups)
        episodes["steps"][numbers] = steps + 1
        if (learns := episodes["learns"][numbers]).all():
            return self._choose(self.learner, decisions), 0
        policies: NDArray[Any] = episodes["policy"][numbers]
        choices = RowTable[Choice](len(slots))
        for policy in dict.fromkeys(policies.tolist()):
            rows = np.flatnonzero(policies == policy)
            choices[rows] = self._choose(policy, take_rows(decisions, rows))._replace(notes=())
        return choices.columns, int(np.count_nonzero(~learns))

    def _choose(self, policy: Policy, decisions: Decisions) -> Choice:
        choice, numbers = policy.act(decisions), decisions.episodes
        self._episodes["memory"][numbers] = choice.memories
        if policy is self.learner:
            self._latest[numbers] = decisions, choice
            self._episodes["has_decided"][numbers] = True
        return choice

    def _new_number(self) -> int:
        self._count += 1
        return self._count - 1

"""Gives a dead member its group's later rewards. Otherwise it would never die for its group."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._learning.learner import Transitions
from unity_gym._learning.row_table import join_rows, with_room
from unity_gym._runner.group_rewards import GroupRewardCounter, MemberReport
from unity_gym._ticks import Observations

_NEGLIGIBLE_DISCOUNT = 1e-3
_MOST_DECISIONS = 5000  # for a discount of 1, in a group that never ends


class MemberEnd(NamedTuple):
    """The episode end of a member. `last` is its last transition, if that waits for the group."""

    slot: int
    behavior: str
    group_reward: float | None  # None if its player was lost
    last: Transitions | None
    gamma: float
    is_truncated: bool  # by the game
    final_sensors: Observations | None  # if it is truncated, and a learner can bootstrap from them


@dataclass(slots=True)
class _DeadMember:
    behavior: str
    last: Transitions
    gamma: float
    already_counted: float = 0.0  # the part of the next group reward that its own end reported
    decisions: int = 0  # of the others, since it died

    @property
    def discount(self) -> float:
        return float(self.gamma**self.decisions)

    def bootstrap(self, survivors: Sequence[MemberEnd]) -> None:
        """Make its last transition a truncated one, which ends where a survivor's does.

        With no survivor of its behavior, its own last decision stands for the group's future.
        """
        finals = [each.final_sensors for each in survivors if each.behavior == self.behavior]
        last = self.last
        sensors = next((each for each in finals if each is not None), last.decisions.sensors)
        self.last = last._replace(
            next_sensors=sensors, terminated=~last.terminated, truncated=last.terminated
        )


@dataclass(slots=True)
class _Group:
    counter: GroupRewardCounter = field(default_factory=GroupRewardCounter)
    dead: list[_DeadMember] = field(default_factory=list)

    def reward_dead(self, reward: float) -> None:
        for member in self.dead:
            share = member.discount * (reward - member.already_counted)
            member.last.rewards[0] += share
            member.last.group_rewards[0] += share
            member.already_counted = 0.0


class GroupCredit:
    """Holds the last transitions of dead members, until their group's episode has ended."""

    def __init__(self) -> None:
        self._released: list[_DeadMember] = []
        self._groups: dict[int, _Group] = {}
        self._group_of = np.zeros(0, np.int64)  # by slot; 0 unless it is playing in a group
        self._unsettled: set[int] = set()  # groups that even a decision without a reward changes
        self._random = random.Random(0)

    def are_members(self, slots: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return True for each slot that is playing in a group."""
        return np.not_equal(self._groups_of(slots), 0)

    def add_ends(self, ends: Iterable[MemberEnd]) -> dict[int, list[int]]:
        """Take in all ends of one `recv`. Return the groups that end, with their last members."""
        by_group: defaultdict[int, dict[int, MemberEnd]] = defaultdict(dict)
        for end in ends:
            by_group[self._group_of.item(end.slot)].setdefault(end.slot, end)
        for number, members in by_group.items():
            self._end_members(number, list(members.values()))
        return {n: list(members) for n, members in by_group.items() if n not in self._groups}

    def add_decisions(
        self, parts: Sequence[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]]
    ) -> None:
        """Take in one `recv`'s deciding slots, their groups and group rewards, after its ends."""
        if not (parts and (self._groups or any(groups.any() for _, groups, _ in parts))):
            return
        slots, groups, rewards = join_rows(parts)
        before = self._groups_of(slots)
        for slot in slots[(before != groups) & (before != 0)].tolist():
            self._leave(slot)
        changed = self._unsettled.union(groups[(before != groups) | (rewards != 0)].tolist())
        self._group_of[slots] = groups
        for number in changed - {0}:
            if (is_member := groups == number).any():
                reports = zip(slots[is_member].tolist(), rewards[is_member].tolist(), strict=True)
                self._decide(number, dict(reports))

    def release_all(self) -> None:
        """End every group, as a reset does."""
        for slot in np.flatnonzero(self._group_of).tolist():
            self._leave(slot)

    def take_released(self) -> list[tuple[str, Transitions]]:
        """Return each last transition whose reward is now complete, with its behavior."""
        released, self._released = self._released, []
        return [(member.behavior, member.last) for member in released]

    def _groups_of(self, slots: NDArray[np.int64]) -> NDArray[np.int64]:
        self._group_of = with_room(self._group_of, int(slots.max(initial=0)) + 1)
        return self._group_of[slots]

    def _decide(self, number: int, reports: dict[int, float]) -> None:
        group = self._groups.get(number) or self._groups.setdefault(number, _Group())
        if (reward := group.counter.add_decisions(reports)) is not None:
            group.reward_dead(reward)
            self._count_decision(group)
        if group.counter.is_settled and not group.dead:
            self._unsettled.discard(number)
        else:
            self._unsettled.add(number)

    def _end_members(self, number: int, ends: Sequence[MemberEnd]) -> None:
        group = self._groups[number]
        reports = [
            MemberReport(end.slot, end.behavior, end.group_reward)
            for end in ends
            if end.group_reward is not None
        ]
        reward = group.counter.add_ends(reports)
        for slot, behavior, _, last, gamma, *_ in ends:
            uncounted = group.counter.remove(slot)
            self._group_of[slot] = 0
            if last:
                group.dead.append(_DeadMember(behavior, last, gamma, (reward or 0.0) + uncounted))
        if reward is not None:
            group.reward_dead(reward)
        if not group.counter and (survivors := [end for end in ends if end.is_truncated]):
            for member in group.dead:
                # A learner discounts a bootstrap by one step. The chance does the rest, on average.
                if member.gamma and self._random.random() < member.discount:
                    member.bootstrap(survivors)
        self._release_if_over(number)

    def _count_decision(self, group: _Group) -> None:
        dead, group.dead = group.dead, []
        for member in dead:
            member.decisions += 1
            if member.discount < _NEGLIGIBLE_DISCOUNT or member.decisions > _MOST_DECISIONS:
                self._released.append(member)
            else:
                group.dead.append(member)

    def _leave(self, slot: int) -> None:
        number, self._group_of[slot] = self._group_of.item(slot), 0
        self._groups[number].counter.remove(slot)
        self._release_if_over(number)

    def _release_if_over(self, number: int) -> None:
        if self._groups[number].counter:
            self._unsettled.add(number)
        else:
            self._unsettled.discard(number)
            self._released += self._groups.pop(number).dead

"""Gives a dead member its group's later rewards. Otherwise it would never die for its group."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from unity_gym._runner.group_rewards import GroupRewardCounter, MemberReport
from unity_gym.sb3._backend.transitions import Transition

_NEGLIGIBLE_DISCOUNT = 1e-3
_MOST_DECISIONS = 5000  # for a discount of 1, in a group that never ends


class MemberDecision(NamedTuple):
    """A decision of an agent, and the group reward that Unity reported with it."""

    slot: int
    group: int
    group_reward: float


class MemberEnd(NamedTuple):
    """An episode end of an agent. `transition` is its last, if its model learns from it."""

    slot: int
    behavior: str
    group_reward: float | None  # None if its player was lost
    transition: Transition | None
    gamma: float


@dataclass(slots=True)
class _DeadMember:
    transition: Transition
    gamma: float
    already_counted: float = 0.0  # the part of the next group reward that its own end reported
    decisions: int = 0  # of the others, since it died

    @property
    def discount(self) -> float:
        return float(self.gamma**self.decisions)


@dataclass(slots=True)
class _Group:
    counter: GroupRewardCounter = field(default_factory=GroupRewardCounter)
    dead: list[_DeadMember] = field(default_factory=list)

    def reward_dead(self, reward: float) -> None:
        for member in self.dead:
            member.transition.reward += member.discount * (reward - member.already_counted)
            member.already_counted = 0.0


class GroupCredit:
    """Holds the last transitions of dead members, until their group's episode has ended.

    Attributes:
        released: Last transitions whose reward is now complete, for the caller to take.
    """

    def __init__(self) -> None:
        self.released: list[Transition] = []
        self._groups: dict[int, _Group] = {}
        self._group_of: dict[int, int] = {}  # by the slots that are playing

    def add_ends(self, ends: Iterable[MemberEnd]) -> dict[int, list[int]]:
        """Take in all ends of one `recv`. Return the groups that end, with their last members."""
        by_group = defaultdict(list)
        for end in ends:
            if end.slot in self._group_of:
                by_group[self._group_of[end.slot]].append(end)
            elif end.transition:
                self.released.append(end.transition)
        for number, members in by_group.items():
            self._end_members(number, members)
        return {
            number: [end.slot for end in members]
            for number, members in by_group.items()
            if number not in self._groups
        }

    def add_decisions(self, decisions: Iterable[MemberDecision]) -> None:
        """Take in all decisions of one `recv`, after its ends."""
        deciding: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for slot, number, group_reward in decisions:
            if self._group_of.get(slot, number) != number:
                self._leave(slot)
            if number:
                deciding[number][slot] = group_reward
        for number, reports in deciding.items():
            group = self._groups.get(number) or self._groups.setdefault(number, _Group())
            self._group_of.update(dict.fromkeys(reports, number))
            if (reward := group.counter.add_decisions(reports)) is not None:
                group.reward_dead(reward)
                self._count_decision(group)

    def release_all(self) -> None:
        """End every group, as a reset does."""
        for slot in list(self._group_of):
            self._leave(slot)

    def _end_members(self, number: int, ends: Sequence[MemberEnd]) -> None:
        group = self._groups[number]
        reports = [
            MemberReport(end.slot, end.behavior, end.group_reward)
            for end in ends
            if end.group_reward is not None
        ]
        reward = group.counter.add_ends(reports)
        for slot, _, group_reward, transition, gamma in ends:
            uncounted = group.counter.remove(slot)
            del self._group_of[slot]
            if transition and transition.terminated and group_reward is not None:
                group.dead.append(_DeadMember(transition, gamma, (reward or 0.0) + uncounted))
            elif transition and group_reward is not None:
                self.released.append(transition)  # its value stands for the rest
        if reward is not None:
            group.reward_dead(reward)
        self._release_if_over(number)

    def _count_decision(self, group: _Group) -> None:
        dead, group.dead = group.dead, []
        for member in dead:
            member.decisions += 1
            if member.discount < _NEGLIGIBLE_DISCOUNT or member.decisions > _MOST_DECISIONS:
                self.released.append(member.transition)
            else:
                group.dead.append(member)

    def _leave(self, slot: int) -> None:
        number = self._group_of.pop(slot)
        self._groups[number].counter.remove(slot)
        self._release_if_over(number)

    def _release_if_over(self, number: int) -> None:
        if not self._groups[number].counter:
            self.released += [member.transition for member in self._groups.pop(number).dead]

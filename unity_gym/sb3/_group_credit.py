"""Lets a member that falls go on earning its group's rewards. Else it learns never to fall for it.

Unity tells each member what its group has earned since that member's last report. Added up, that
is the member's reading of the group's total. A fallen member is owed the later readings of the
others, less its own last one.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from unity_gym.sb3._transitions import Transition

_NEGLIGIBLE_DISCOUNT = 1e-3
_MOST_DECISIONS = 5000  # for a discount of 1, in a group that never ends


class MemberDecision(NamedTuple):
    """A decision of an agent, and the group reward that Unity reported with it."""

    slot: int
    group: int
    group_reward: float


class MemberEnd(NamedTuple):
    """An episode end of an agent. `transition` is its last, if it is to be learnt from."""

    slot: int
    behavior: str
    group_reward: float | None  # None if its player was lost
    transition: Transition | None
    gamma: float


@dataclass(slots=True)
class _Fallen:
    transition: Transition
    gamma: float
    reading: float  # up to which it has been paid
    decisions: int = 0  # of the others, since it fell

    @property
    def discount(self) -> float:
        return float(self.gamma**self.decisions)


@dataclass(slots=True)
class _Group:
    readings: dict[int, float] = field(default_factory=dict)  # by slot, longest playing first
    total: float = 0.0
    decisions: int = 0  # of whichever member has been playing longest
    fallen: list[_Fallen] = field(default_factory=list)
    last_readings: dict[int, float] = field(default_factory=dict)  # by the slots that have ended

    def first_reading(self, slot: int, reported: float) -> float:
        """Return a member's reading at its first decision.

        Unity does not say since when it has counted: since the group began, since its own last
        episode ended, or since it joined just now. The right one brings it nearest to the total.
        """
        if self.decisions <= 1 and slot not in self.last_readings:
            return reported
        starts = self.last_readings.pop(slot, 0.0), self.total
        return min((start + reported for start in starts), key=lambda own: abs(own - self.total))

    def advance_to(self, total: float) -> None:
        self.total = total
        for member in self.fallen:
            member.transition.reward += member.discount * (total - member.reading)
            member.reading = total


class GroupCredit:
    """Holds the last transitions of fallen members, until their group's episode has ended.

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
            self._end_members(self._groups[number], members)
            for end in members:
                self._leave(end.slot)
        return {
            number: [end.slot for end in members]
            for number, members in by_group.items()
            if number not in self._groups
        }

    def add_decisions(self, decisions: Iterable[MemberDecision]) -> None:
        """Take in all decisions of one `recv`, after its ends."""
        deciding = defaultdict(list)
        for slot, number, group_reward in decisions:
            if self._group_of.get(slot, number) != number:
                self._leave(slot)
            if number:
                group = self._groups.get(number) or self._groups.setdefault(number, _Group())
                if slot in group.readings:
                    group.readings[slot] += group_reward
                else:
                    group.readings[slot] = group.first_reading(slot, group_reward)
                self._group_of[slot] = number
                deciding[number].append(slot)
        for number, slots in deciding.items():
            group = self._groups[number]
            if (senior := next(iter(group.readings))) in slots:
                group.advance_to(group.readings[senior])
                group.readings.update(dict.fromkeys(slots, group.total))  # all read at one time
                self._count_decision(group)

    def release_all(self) -> None:
        """End every group, as a reset does."""
        for slot in list(self._group_of):
            self._leave(slot)

    def _end_members(self, group: _Group, ends: Sequence[MemberEnd]) -> None:
        latest = {}  # Unity lists a behavior's ends in the order in which they happened
        for slot, behavior, group_reward, transition, gamma in ends:
            if group_reward is not None:
                reading = group.readings[slot] + group_reward
                latest[behavior] = group.last_readings[slot] = reading
                if transition and transition.terminated:
                    group.fallen.append(_Fallen(transition, gamma, reading))
                elif transition:
                    self.released.append(transition)  # its value stands for the rest
        if latest:
            group.advance_to(max(latest.values(), key=lambda total: abs(total - group.total)))

    def _count_decision(self, group: _Group) -> None:
        group.decisions += 1
        fallen, group.fallen = group.fallen, []
        for member in fallen:
            member.decisions += 1
            if member.discount < _NEGLIGIBLE_DISCOUNT or member.decisions > _MOST_DECISIONS:
                self.released.append(member.transition)
            else:
                group.fallen.append(member)

    def _leave(self, slot: int) -> None:
        number = self._group_of.pop(slot)
        del self._groups[number].readings[slot]
        if not self._groups[number].readings:
            self.released += [member.transition for member in self._groups.pop(number).fallen]

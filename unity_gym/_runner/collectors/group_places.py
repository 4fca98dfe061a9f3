"""Which row each of a player's groups has, and which column each member. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from unity_gym._runner.group_rewards import GroupRewardCounter
from unity_gym._specs import BehaviorSpec
from unity_gym.errors import SceneError


class Member(NamedTuple):
    """An agent at the first decision of its episode. Those in group 0 are grouped by team."""

    agent_id: int
    slot: int
    behavior: BehaviorSpec
    group: int


@dataclass(eq=False, slots=True)
class GroupRow:
    """A row, and the group that has it or had it last."""

    index: int
    behavior: BehaviorSpec  # of its first member
    group: int
    members: list[Member] = field(default_factory=list)  # who has, or last had, each column
    vacant_columns: list[int] = field(default_factory=list)  # longest first
    counter: GroupRewardCounter = field(default_factory=GroupRewardCounter)

    @property
    def alive(self) -> int:
        """How many members are in an episode."""
        return len(self.members) - len(self.vacant_columns)


class Place(NamedTuple):
    """Where a member is shown."""

    row: GroupRow
    column: int


class GroupRows:
    """Has a row for each group among the first `members`.

    Attributes:
        alive: The places of the members that are in an episode, by slot.
        width: The most members that a row can have.
    """

    def __init__(self, members: Sequence[Member], width: int = 0) -> None:
        groups = _by_group(members)
        self.rows = [
            GroupRow(index, own[0].behavior, own[0].group)
            for index, own in enumerate(groups.values())
        ]
        self.width = width or max(map(len, groups.values()))
        self.alive: dict[int, Place] = {}
        self.replace_members(members)

    def replace_members(self, members: Sequence[Member]) -> None:
        """Forget all members, and keep places for those of a new player."""
        self.alive.clear()
        self._row_of: dict[object, GroupRow] = {}
        self._vacant_rows = dict.fromkeys(self.rows)  # longest first
        for row in self.rows:
            row.members, row.vacant_columns = [], []
        self.add(members)
        self.remove_all()

    def add(self, members: Iterable[Member]) -> None:
        """Make these members alive, except those of a group for which no row is vacant."""
        groups = _by_group(members)
        # By id, not by slot: a newcomer can take the slot of an agent that is only restarting.
        column_of = {
            member.agent_id: column
            for row in self.rows
            for column, member in enumerate(row.members)
        }
        # Known groups first, or a new one would take the row of one that is only restarting.
        for key in sorted(groups, key=lambda key: key not in self._row_of):
            if row := self._row_of.get(key) or self._take_vacant_row(key, groups[key][0]):
                self._vacant_rows.pop(row, None)
                self._give_columns(row, groups[key], column_of)

    def remove(self, slot: int) -> None:
        """Take in that a member's episode has ended. It keeps its column for when it returns."""
        row, column = self.alive.pop(slot)
        row.vacant_columns.append(column)
        if not row.alive:
            row.counter, self._vacant_rows[row] = GroupRewardCounter(), None

    def remove_all(self) -> None:
        """Take in that every episode has been cut."""
        for slot in sorted(self.alive, key=lambda slot: self.alive[slot].row.index):
            self.remove(slot)

    def _take_vacant_row(self, key: object, first: Member) -> GroupRow | None:
        for row in self._vacant_rows:
            if (row.behavior.team, bool(row.group)) == (first.behavior.team, bool(first.group)):
                if self._row_of.get(old_key := _key(row)) is row:
                    del self._row_of[old_key]  # games can make any number of new groups
                row.behavior, row.group, self._row_of[key] = first.behavior, first.group, row
                return row
        return None

    def _give_columns(self, row: GroupRow, new: list[Member], column_of: dict[int, int]) -> None:
        if (size := row.alive + len(new)) > self.width:
            raise SceneError(
                f"Group {row.group} of {row.behavior.key!r} has grown to {size} members, and a row "
                f"has room for {self.width}. Pass max_members=, with the most members that a group "
                "can have at one time."
            )
        row.vacant_columns += range(len(row.members), size)
        row.members += new[: max(0, size - len(row.members))]  # each is replaced below
        unknown = []
        for member in new:
            if (column := column_of.get(member.agent_id, -1)) in row.vacant_columns:
                self._place(member, row, column)
            else:
                unknown.append(member)
        # Unity does not say who is back under a new id. Games enable agents in one fixed order.
        columns = sorted(row.vacant_columns[: len(unknown)])
        for member, column in zip(sorted(unknown), columns, strict=True):
            self._place(member, row, column)

    def _place(self, member: Member, row: GroupRow, column: int) -> None:
        row.vacant_columns.remove(column)
        row.members[column], self.alive[member.slot] = member, Place(row, column)


def _by_group(members: Iterable[Member]) -> dict[object, list[Member]]:
    groups = defaultdict(list)
    for member in members:
        groups[_key(member)].append(member)
    return groups


def _key(owner: Member | GroupRow) -> object:
    return owner.group or (owner.behavior.team,)

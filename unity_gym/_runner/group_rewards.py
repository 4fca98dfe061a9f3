"""Counts a group's reward once, from what its members report, and says who won. No I/O.

Unity tells each member what its group has earned since that member's own last report. So members
that died, joined late or decide at other times report different amounts for the same play.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class MemberReport(NamedTuple):
    """The group reward that came with a member's episode end."""

    slot: int
    behavior: str
    group_reward: float


class GroupRewardCounter:
    """Follows one episode of one group, and counts by the member that has played longest."""

    def __init__(self) -> None:
        # By slot, longest playing first: what the member has reported, less what is counted.
        self._uncounted: dict[int, float] = {}
        self._total = 0.0
        self._total_at_end: dict[int, float] = {}  # as each removed member last reported it
        self._decisions = 0

    def __len__(self) -> int:
        return len(self._uncounted)

    @property
    def is_settled(self) -> bool:
        """Whether decisions of its present members that report no reward would change nothing."""
        return self._decisions > 1 and not any(self._uncounted.values())

    def add_decisions(self, reports: Mapping[int, float]) -> float | None:
        """Take in one tick's decisions, by slot, and return the group's new reward.

        It is None unless the member that has played longest is among them.
        """
        uncounted = self._uncounted
        for slot, reward in reports.items():
            if slot in uncounted:
                uncounted[slot] += reward
            else:
                uncounted[slot] = self._uncounted_at_start(slot, reward)
        if (longest := next(iter(uncounted))) not in reports:
            return None
        earned = self._count(uncounted[longest])
        uncounted.update(dict.fromkeys(reports, 0.0))  # they have reported at the same moment
        self._decisions += 1
        return earned if self._decisions > 1 else 0.0  # no action has earned the first

    def add_ends(self, reports: Sequence[MemberReport]) -> float | None:
        """Take in one tick's episode ends, and return the same."""
        latest = {}  # Unity lists a behavior's ends in the order in which they happened
        for slot, behavior, reward in reports:
            self._uncounted[slot] += reward
            latest[behavior] = self._uncounted[slot]
        longest = next(iter(self._uncounted))
        if all(report.slot != longest for report in reports):
            return None
        return self._count(max(latest.values(), key=abs))

    def remove(self, slot: int) -> float:
        """Take a member out, and return what it has reported beyond the count."""
        uncounted = self._uncounted.pop(slot)
        self._total_at_end[slot] = self._total + uncounted
        return uncounted

    def _uncounted_at_start(self, slot: int, reward: float) -> float:
        """Return what is new in the report of a member's first decision.

        Unity does not say since when it has counted: since the group began, since its own last
        episode ended, or since it joined just now. The right one leaves the least that is new.
        """
        is_first_round = self._decisions <= 1 and slot not in self._total_at_end
        if_not_joining = self._total_at_end.pop(slot, 0.0) + reward - self._total
        return if_not_joining if is_first_round else min(if_not_joining, reward, key=abs)

    def _count(self, reward: float) -> float:
        if reward:
            self._total += reward
            for slot in self._uncounted:
                self._uncounted[slot] -= reward
        return reward


def game_result(rewards: Sequence[float], truncated: Sequence[bool]) -> float | None:
    """Return 1 for a win, 0 for a loss and 0.5 for a draw, or None if the game was cut short.

    The arguments are the last rewards, with the group's, of an agent or of a group's last members.
    """
    if all(truncated):
        return None
    total = sum(rewards)
    return 1.0 if total > 0 else 0.0 if total < 0 else 0.5

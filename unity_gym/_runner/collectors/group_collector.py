"""One player's groups as the rows of a vector env, and when their step is complete."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._runner.behavior_changes import check_unchanged
from unity_gym._runner.collectors.collector import Collector, PlayerAgents, Task
from unity_gym._runner.collectors.group_places import GroupRow, GroupRows, Member, Place
from unity_gym._runner.collectors.group_step import GroupEnd, GroupStep
from unity_gym._runner.collectors.row_collector import check_equal_spaces
from unity_gym._runner.discovery import Found, await_returning_agents, discover_rows
from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd, Episodes
from unity_gym._runner.group_rewards import MemberReport
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import ALL_ROWS, Index
from unity_gym.errors import SceneError


class MemberRequest(NamedTuple):
    """The decisions of a batch that belong to members, and their places in the step."""

    batch: DecisionBatch
    picks: Index  # in the batch
    places: NDArray[np.intp]  # row * members + column


class _Placement(NamedTuple):
    """Where a batch's agents are shown. It holds for as long as they and their groups stay."""

    places: list[Place | None]
    groups: bytes
    picks: Index
    flat_places: NDArray[np.intp]
    picks_by_row: dict[GroupRow, list[int]]


class GroupCollector(Collector[GroupStep]):
    """A row for each group that discovery finds. A step is a decision of every member that lives.

    With `repeats_idle`, a step is a decision of any member, and the others repeat themselves.
    Every task returns the same `GroupStep`, which the next task changes.

    Attributes:
        behavior: That of the first member. All have its sensors and actions.
        requests: The members that request a decision in the latest step.
    """

    behavior: BehaviorSpec
    groups: GroupRows

    def __init__(self, agents: PlayerAgents, *, repeats_idle: bool, max_members: int = 0) -> None:
        super().__init__(agents)
        self.requests: list[MemberRequest] = []
        self._repeats_idle = repeats_idle
        self._max_members = max_members
        self._episodes: Episodes | None = None  # whose slots the members are
        self._population = 0  # how many agents discovery has found
        self._without_row: set[int] = set()  # slots
        self._placements: dict[str, _Placement] = {}  # of each behavior's latest batch
        self._unsettled: set[GroupRow] = set()  # whose counters need even reports of no reward

    @property
    def row_count(self) -> int:
        """How many rows this player has."""
        return len(self.groups.rows)

    def widen(self, members: int) -> None:
        """Give every row room for this many members, as another player's rows have."""
        self.groups.width = members
        self._step.widen(members)
        self._placements.clear()
        self.requests = [
            each._replace(places=self._placement(each.batch).flat_places) for each in self.requests
        ]

    def after_reset(self) -> Task[GroupStep]:
        if self._population:
            self._step.begin_next()
        return self._first_round()

    def after_step(self) -> Task[GroupStep]:
        self._step.begin_next()
        return self._next_round()

    def after_restart(self) -> Task[GroupStep]:
        # What ended or was earned before the player was lost stays in the step.
        for row, column in self.groups.alive.values():
            end = self._step.ends.setdefault(row.index, GroupEnd({}, truncated=True))
            end.finals[column] = tuple(s[row.index, column].copy() for s in self._step.observations)
        self._remove_all()
        return self._first_round()

    # Launches and resets

    def _first_round(self) -> Task[GroupStep]:
        agents, is_new = self.agents, self._episodes is not self.agents.episodes
        if self._population:
            self._remove_all()
        if is_new:
            yield from discover_rows(agents, self._population, self._assign_rows, self._await_any)
        else:
            yield from self._await_any()
        yield from self._next_round()
        if is_new and not self._repeats_idle:
            states = agents.episodes.slots
            present = sum(agents.router.controls(s.behavior) and not s.vacant for s in states)
            if len(self.groups.alive) + len(self._without_row) < present:
                raise _different_times_error(len(self.groups.alive), present)
        return self._step

    def _await_any(self) -> Task[Found]:
        return await_returning_agents(self.agents, self.agents.options.expected_agents or 1)

    def _assign_rows(self, found: Found) -> None:
        members = [
            self._member(slot, found[slot].batch, found[slot].first_group) for slot in sorted(found)
        ]
        if not self._population:
            self.behavior = members[0].behavior
        check_equal_spaces([member.behavior for member in members])
        if members[0].behavior.layout != self.behavior.layout:
            check_unchanged(self.behavior, members[0].behavior)
        if self._population:
            self.groups.replace_members(members)
        else:
            self.groups, self._population = GroupRows(members, self._max_members), len(members)
            self._step = GroupStep.empty(self.behavior, len(self.groups.rows), self.groups.width)
        self._episodes, self._without_row = self.agents.episodes, set()

    def _member(self, slot: int, batch: DecisionBatch, group: int) -> Member:
        return Member(self.agents.episodes.slots[slot].agent_id, slot, batch.behavior, group)

    def _remove_all(self) -> None:
        for row, column in self.groups.alive.values():
            self._step.show_absent(row.index, column)
        self.groups.remove_all()

    # Steps

    def _next_round(self) -> Task[GroupStep]:
        agents = self.agents
        while True:
            if agents.events.ends:
                self._take_ends()
            batches = agents.controlled_decisions()
            deciding = [slot for batch in batches for slot in batch.slots]
            if deciding and (self._repeats_idle or self._is_round(deciding)):
                self._add_members(batches)
                if self._take_decisions(batches):
                    return self._step
            # Unity cannot hold these agents still, so their next decision opens their episode.
            agents.episodes.postpone(deciding)
            yield agents.no_ops()

    def _is_round(self, deciding: list[int]) -> bool:
        """Whether the tick is a round, and not only agents that have just come, between two."""
        alive, events = self.groups.alive, self.agents.events
        if alive and sum(map(alive.__contains__, deciding)) == len(alive):
            return True
        if not set(deciding).difference(events.reassigned, events.added, self._without_row):
            return not alive and len(deciding) >= self._population
        if alive:
            raise _different_times_error(len(deciding), len({*alive, *deciding}))
        return True

    def _take_ends(self) -> None:
        groups, step = self.groups, self._step
        by_row: defaultdict[GroupRow, dict[int, EpisodeEnd]] = defaultdict(dict)
        for end in self.agents.events.ends:
            if place := groups.alive.get(end.slot):
                by_row[place.row][place.column] = end
        self._unsettled.update(by_row)
        for row, ends in by_row.items():
            reports = [MemberReport(e.slot, e.behavior.key, e.group_reward) for e in ends.values()]
            step.group_rewards[row.index] += row.counter.add_ends(reports) or 0.0
            for column, end in ends.items():
                step.agent_rewards[row.index, column] += end.reward - end.group_reward
                step.show_absent(row.index, column)
                row.counter.remove(end.slot)
                groups.remove(end.slot)
            if not row.alive:
                finals = {column: end.observation for column, end in ends.items()}
                step.ends[row.index] = GroupEnd(finals, all(e.truncated for e in ends.values()))
            elif not row.group:
                raise SceneError(
                    f"The agents of {row.behavior.key!r} are in no group, and their episodes do "
                    "not end together, so they cannot share a row. Use UnityVectorEnv or "
                    "UnityAsyncEnv, or put each arena's team in a SimpleMultiAgentGroup in Unity."
                )

    def _add_members(self, batches: list[DecisionBatch]) -> None:
        alive = self.groups.alive
        new = [
            self._member(slot, batch, batch.groups.item(pick))
            for batch in batches
            for pick, slot in enumerate(batch.slots)
            if slot not in alive
        ]
        if not new:
            return
        check_equal_spaces([self.behavior, *dict.fromkeys(member.behavior for member in new)])
        self.groups.add(new)
        for _, slot, _, _ in new:
            if place := alive.get(slot):
                self._without_row.discard(slot)
                self._unsettled.add(place.row)
                self._step.starts[place.row.index, place.column] = True
            else:
                self._without_row.add(slot)
                self.agents.warnings.once(
                    "surplus",
                    "A group came after the rows were fixed. It has no row, and follows policies= "
                    "or the no-op. Set expected_agents to wait for it, or use UnityAsyncEnv.",
                )

    def _take_decisions(self, batches: list[DecisionBatch]) -> bool:
        """Show the decisions of the members that have a place, and say whether there are any."""
        placed = [(batch, self._placement(batch)) for batch in batches]
        self.requests = [
            MemberRequest(batch, own.picks, own.flat_places) for batch, own in placed if own.picks
        ]
        for request in self.requests:
            self._step.show_decisions(*request)
        self._count_group_rewards(placed)
        return bool(self.requests)

    def _placement(self, batch: DecisionBatch) -> _Placement:
        places, groups = list(map(self.groups.alive.get, batch.slots)), batch.groups.tobytes()
        last = self._placements.get(batch.behavior.key)
        if last and last.places == places and last.groups == groups:
            return last
        picks, flat, by_row = [], [], defaultdict(list)
        for pick, (place, group) in enumerate(zip(places, batch.groups.tolist(), strict=True)):
            if place:
                if group != place.row.group:
                    raise _changed_group_error(place.row, group)
                picks.append(pick)
                flat.append(place.row.index * self.groups.width + place.column)
                by_row[place.row].append(pick)
        own = ALL_ROWS if len(picks) == len(places) else picks
        placement = _Placement(places, groups, own, np.array(flat, np.intp), by_row)
        self._placements[batch.behavior.key] = placement
        return placement

    def _count_group_rewards(self, placed: list[tuple[DecisionBatch, _Placement]]) -> None:
        """Give the reports to the counters, but for the many that they would not change."""
        rows = self._unsettled
        for batch, placement in placed:
            for pick in batch.reported_group_rewards.nonzero()[0].tolist():
                if place := placement.places[pick]:
                    rows.add(place.row)
        for row in list(rows):
            reports = {
                batch.slots[pick]: batch.reported_group_rewards.item(pick)
                for batch, placement in placed
                for pick in placement.picks_by_row.get(row, ())
            }
            if reports and (earned := row.counter.add_decisions(reports)):
                self._step.group_rewards[row.index] += earned
            if row.counter.is_settled or not row.alive:
                rows.remove(row)


def _different_times_error(deciding: int, agents: int) -> SceneError:
    return SceneError(
        f"Only {deciding} of the scene's {agents} agents requested a decision, but UnityGroupEnv "
        "needs all that are alive to request it in the same step. They may take turns, or have "
        'different decision periods. Pass idle="repeat" to show the others with their last '
        "observation, or choose agents that decide together with behavior=, or use UnityAsyncEnv."
    )


def _changed_group_error(row: GroupRow, group: int) -> SceneError:
    return SceneError(
        f"An agent of {row.behavior.key!r} has moved from group {row.group} to group {group} in "
        "the middle of its episode, so it cannot keep its row. End its episode in Unity before it "
        "moves, or use UnityAsyncEnv."
    )

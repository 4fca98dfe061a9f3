"""One player's slots as the fixed rows of a vector env, and when their step is complete."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from unity_gym._runner.behavior_changes import check_unchanged
from unity_gym._runner.collectors.collector import Collector, PlayerAgents, Task
from unity_gym._runner.collectors.row_step import Step
from unity_gym._runner.discovery import Found, await_returning_agents, discover_rows
from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd, Episodes, SlotState
from unity_gym._runner.policy_router import Answer, RowActions
from unity_gym._spaces import no_op
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import ALL_ROWS, Actions, Index
from unity_gym.errors import SceneError

_DEFAULT_DECISION_PERIOD = 5  # Unity's


class RowRequest(NamedTuple):
    """The decisions of a batch that belong to rows."""

    batch: DecisionBatch
    picks: Index  # in the batch
    rows: Index  # in the step
    slots: list[int]


class RowCollector(Collector[Step]):
    """A row for each controlled agent that discovery finds. A step is a decision of every row.

    With `repeats_idle`, a step is a decision of any row, and the others repeat their observation.
    With `next_step`, the step that ends an episode shows its final observation, and the next step
    ignores that row's action. Otherwise an end comes with the next episode's first observation.

    Attributes:
        behavior: That of the first row. All rows have its sensors and actions.
        slots: The slot of each row.
        requests: The rows that request a decision in the latest tick.
    """

    behavior: BehaviorSpec

    def __init__(
        self, agents: PlayerAgents, *, repeats_idle: bool = False, next_step: bool = False
    ) -> None:
        super().__init__(agents)
        self.slots: list[int] = []
        self.requests: list[RowRequest] = []
        self._repeats_idle = repeats_idle
        self._next_step = next_step
        self._episodes: Episodes | None = None  # whose slots those are
        self._deciding = 0  # how many rows are in `requests`
        self._held_ends: dict[int, EpisodeEnd] = {}  # by row, until its slot decides again
        self._ended: set[int] = set()  # rows whose end was shown, and no first observation since
        self._lost_ends: dict[int, EpisodeEnd] | None = None  # a lost player's, until a restart
        self._last: Step | None = None  # what each row last saw, where that can be needed again
        self._ticks, self._longest_period = 0, _DEFAULT_DECISION_PERIOD

    @property
    def row_count(self) -> int:
        """How many rows this player has."""
        return len(self.slots)

    def state_of(self, row: int) -> SlotState:
        """Return who holds a row's slot."""
        assert self._episodes
        return self._episodes.slots[self.slots[row]]

    def answer(self, actions: Actions) -> Answer | None:
        """Return the answer that gives each deciding row its action, or None if none is needed."""
        if self._ended:
            if self._has_only_first_observations():
                return None
            actions = self._with_no_ops(actions, self._ignored_rows())
        answer = []
        for batch, picks, rows, _ in self.requests:
            answer.append(
                RowActions(batch, picks, actions if rows is ALL_ROWS else actions.take(rows))
            )
        return answer

    def after_reset(self) -> Task[Step]:
        self._lost_ends = None
        yield from self._await_first_decisions()
        return self._first_step()

    def after_step(self) -> Task[Step]:
        if self._ended:
            if self._has_only_first_observations():
                return self._collect(needs_tick=False)
            # Unity cannot pause these agents, so their next decision starts their episode.
            self.agents.episodes.postpone(self.slots[row] for row in self._ignored_rows())
        return self._collect(needs_tick=True)

    def after_restart(self) -> Task[Step]:
        if self._lost_ends is None:
            self._lost_ends = self._truncate_all()
        yield from self._await_first_decisions()
        step, ends, self._lost_ends = self._first_step(), self._lost_ends, None
        return self._with_ends(step, ends)

    # Launches and resets

    def _await_first_decisions(self) -> Task[None]:
        if self._episodes is self.agents.episodes:
            found = yield from self._await_rows()
        else:
            found = yield from self._discover()
        self._remember(found)
        needed = 1 if self._repeats_idle else len(self.slots)
        if self._find_requests() < needed:
            # Agents that came late may have made their first request between the others'.
            yield self.agents.no_ops()
            while not self._find_requests():
                yield self.agents.no_ops()
            if self._deciding < needed:
                raise self._different_times_error()
        self._held_ends, self._ended = {}, set()
        self._reported_at = np.full(len(self.slots), self._ticks)

    def _await_rows(self) -> Task[Found]:
        count = (
            (self.agents.options.expected_agents or 1) if self._repeats_idle else len(self.slots)
        )
        return await_returning_agents(self.agents, count)

    def _discover(self) -> Task[Found]:
        return discover_rows(self.agents, len(self.slots), self._assign_rows, self._await_rows)

    def _assign_rows(self, found: Found) -> None:
        slots = sorted(found)[: len(self.slots) or None]
        behaviors = [found[slot].batch.behavior for slot in slots]
        if not self.slots:
            self.behavior = behaviors[0]
        check_equal_spaces(behaviors)
        if behaviors[0].layout != self.behavior.layout:
            check_unchanged(self.behavior, behaviors[0])
        self.slots, self._row_of = slots, {slot: row for row, slot in enumerate(slots)}
        self._has_surplus = False  # a controlled agent without a row has decided
        self._fitting: set[str] = set()  # the behaviors that are known to fit the rows
        if self._repeats_idle or self.agents.options.max_restarts:
            self._last = Step.empty(self.behavior, len(slots))
        self._remember(found)
        self._episodes = self.agents.episodes

    def _remember(self, found: Found) -> None:
        if self._last:
            for slot in found.keys() & self._row_of.keys():
                self._last.copy_view(found[slot].batch, [found[slot].row], [self._row_of[slot]])

    def _first_step(self) -> Step:
        step = self._step()
        step.rewards[:] = step.group_rewards[:] = 0  # no action of the caller's earned them
        return step

    def _truncate_all(self) -> dict[int, EpisodeEnd]:
        """Return an end for each episode of a lost player: its own, or else a truncation."""
        assert self._last
        finals = enumerate(zip(self.slots, *self._last.observations, strict=True))
        cut = {
            row: EpisodeEnd(slot, self.behavior, tuple(last), 0.0, 0.0, truncated=True)
            for row, (slot, *last) in finals
            if row not in self._ended
        }
        return cut | self._held_ends

    # Steps

    def _collect(self, needs_tick: bool) -> Task[Step]:
        while needs_tick and not self._take_tick():
            # Any rows that decide here have just come back under a new id, between the others.
            self.agents.episodes.postpone(slot for each in self.requests for slot in each.slots)
            yield [RowActions(each.batch, each.picks) for each in self.requests]
        step = self._step()
        if self._ended:
            self._ended = {row for row in self._ended if not step.deciding[row]}
        if not self._held_ends:
            return step
        due = [row for row in self._held_ends if step.deciding[row] or self._is_overdue(row)]
        return self._with_ends(step, {row: self._held_ends.pop(row) for row in due})

    def _take_tick(self) -> bool:
        """Take in the latest tick, and say whether it completes the step."""
        events, ended = self.agents.events, {}
        if events.ends:
            ends = self.agents.controlled_ends()
            ended = {self._row_of[end.slot]: end for end in ends if end.slot in self._row_of}
            self._held_ends.update(ended)
        deciding = self._find_requests()
        if self._repeats_idle:
            self._note_reports(ended)
            return deciding > 0 or any(map(self._is_overdue, self._held_ends))
        if deciding == len(self.slots):
            return True
        if all(events.reassigned.issuperset(request.slots) for request in self.requests):
            return False
        raise self._different_times_error()

    def _note_reports(self, ended: Collection[int]) -> None:
        """Note when each row last reported, and the most ticks between two decisions."""
        self._ticks += 1
        self._reported_at[[*ended, *self._ended]] = self._ticks  # an absence is no period
        for request in self.requests:
            period = self._ticks - int(self._reported_at[request.rows].min())
            self._longest_period = max(self._longest_period, period)
            self._reported_at[request.rows] = self._ticks

    def _is_overdue(self, row: int) -> bool:
        """Whether an agent that restarted would have decided by now. This one may never."""
        return bool(self._ticks - self._reported_at[row] >= self._longest_period)

    def _find_requests(self) -> int:
        self.requests, self._deciding = [], 0
        for batch in self.agents.controlled_decisions():
            if batch.slots == self.slots:
                request = RowRequest(batch, ALL_ROWS, ALL_ROWS, self.slots)
            else:
                picks = [pick for pick, slot in enumerate(batch.slots) if slot in self._row_of]
                slots = [batch.slots[pick] for pick in picks]
                request = RowRequest(batch, picks, [self._row_of[slot] for slot in slots], slots)
                self._has_surplus |= len(picks) < len(batch.slots)
            if request.slots:
                if batch.behavior.key not in self._fitting:
                    check_equal_spaces([self.behavior, batch.behavior])
                    self._fitting.add(batch.behavior.key)
                self.requests.append(request)
                self._deciding += len(request.slots)
        return self._deciding

    def _step(self) -> Step:
        """Return the latest tick's decisions, in new arrays."""
        if self._has_surplus:
            self._on_agent_without_row()
        if not self._last and self.requests and self.requests[0].rows is ALL_ROWS:
            return Step.of_all(self.requests[0].batch)
        step = Step.empty(self.behavior, len(self.slots))
        for batch, picks, rows, _ in self.requests:
            (self._last or step).copy_view(batch, picks, rows)
            step.rewards[rows] = batch.rewards[picks]
            step.group_rewards[rows] = batch.group_rewards[picks]
            step.deciding[rows] = True
        if self._last:
            step.copy_view(self._last, ALL_ROWS, ALL_ROWS)
        return step

    def _with_ends(self, step: Step, ends: dict[int, EpisodeEnd]) -> Step:
        step.ends = ends
        for row, end in ends.items():
            step.rewards[row], step.group_rewards[row] = end.reward, end.group_reward
            if self._next_step:
                for sensor, final in zip(step.observations, end.observation, strict=True):
                    sensor[row] = final
                step.deciding[row], step.masks[row] = False, True
            if not step.deciding[row]:
                self._ended.add(row)
        return step

    def _ignored_rows(self) -> Collection[int]:
        """Return the rows that decide now, but were shown with their last episode's end."""
        return self._ended & {self._row_of[slot] for each in self.requests for slot in each.slots}

    def _has_only_first_observations(self) -> bool:
        """Whether every row has just ended, so that the next step can show this very tick."""
        return len(self._ended) == len(self.slots) and self._deciding > 0

    def _with_no_ops(self, actions: Actions, rows: Collection[int]) -> Actions:
        masks = np.ones((len(self.slots), sum(self.behavior.actions.branches)), np.bool_)
        for request in self.requests:
            masks[request.rows] = request.batch.masks[request.picks]
        idle, chosen = no_op(self.behavior.actions, masks), list(rows)
        mixed = Actions(actions.continuous.copy(), actions.discrete.copy())
        mixed.continuous[chosen], mixed.discrete[chosen] = 0, idle.discrete[chosen]
        return mixed

    def _on_agent_without_row(self) -> None:
        self.agents.warnings.once(
            "surplus",
            "An agent came after the rows were fixed, so it has no row. It gets its actions from "
            "policies=, or else the no-op. Set expected_agents to wait for it, or use "
            "UnityAsyncEnv.",
        )

    def _different_times_error(self) -> SceneError:
        return SceneError(
            f"Only {self._deciding} of the scene's {len(self.slots)} agents requested a decision, "
            "but a vector env needs them all to request it in the same step. They may take turns, "
            "have different decision periods, or be disabled. Use UnityAsyncEnv, UnityAECEnv or "
            "UnityParallelEnv, which accept any scene. Or use behavior= to choose agents that "
            'decide at the same time. Or pass idle="repeat" to fill the other rows with their '
            "last observation."
        )


def check_equal_spaces(behaviors: Collection[BehaviorSpec]) -> None:
    """Raise `SceneError`, with the choices, unless the behaviors can share rows."""
    if len({behavior.layout for behavior in behaviors}) > 1:
        choices = "".join(
            f"\n  behavior={behavior.key!r}: sensors {[s.shape for s in behavior.sensors]}, "
            f"{behavior.actions.continuous} continuous, branches {list(behavior.actions.branches)}"
            for behavior in dict.fromkeys(behaviors)
        )
        raise SceneError(
            "The scene's behaviors have different spaces. Use UnityAsyncEnv, UnityParallelEnv or "
            f"UnityAECEnv, which accept them all. Or choose one of these:{choices}"
        )

"""One player's agents by name: who is playing, and when a parallel step is complete."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._runner.collectors.agent_names import AgentNames
from unity_gym._runner.collectors.collector import Collector, PlayerAgents, Task
from unity_gym._runner.discovery import (
    DecisionRef,
    Found,
    await_agents,
    await_returning_agents,
    discover_agents,
    undo_discovery,
)
from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd, Episodes
from unity_gym._runner.policy_router import Answer, RowActions
from unity_gym._spaces import BehaviorSpaces
from unity_gym._ticks import ALL_ROWS, Actions, Observations, joined_actions

_MAX_SILENT_TICKS = 1000  # the default, where a removed agent reports no episode end


@dataclass(eq=False, slots=True)
class AgentState:
    """One named agent, as of the latest step. Its arrays are the tick's, so copy them."""

    name: str
    spaces: BehaviorSpaces
    observation: Observations
    mask: NDArray[np.bool_]  # flat
    decided_at: int  # the tick of its latest decision
    reward: float = 0.0
    group_reward: float = 0.0
    deciding: bool = False
    terminated: bool = False
    truncated: bool = False

    @property
    def has_ended(self) -> bool:
        """Whether this step is its last."""
        return self.terminated or self.truncated

    def end(self, *, truncated: bool) -> None:
        """Make this step its last."""
        self.terminated, self.truncated, self.deciding = not truncated, truncated, False
        self.mask = self.spaces.actions.all_allowed_mask


class NamedCollector(Collector[list[AgentState]]):
    """A step continues until a live agent decides. It holds the live and the just ended agents.

    With `rejoins`, every new episode is a new agent. Otherwise a slot has one between two resets.

    Attributes:
        states: The agents of the latest step.
        live: Those that have not ended, by slot.
        max_cycles: The number of steps after which every agent is truncated.
    """

    states: list[AgentState]
    live: dict[int, AgentState]
    _cycles: int

    def __init__(
        self,
        agents: PlayerAgents,
        *,
        rejoins: bool,
        max_cycles: int | None,
        max_silent_ticks: int | None,
    ) -> None:
        super().__init__(agents)
        self.names = AgentNames()
        self.max_cycles = max_cycles
        self._rejoins = rejoins
        self._max_silent_ticks = max_silent_ticks
        self._episodes: Episodes | None = None  # of the latest player that has been discovered
        self._together = 1  # how many agents a reset waits for
        self._last_round: list[DecisionBatch] = []  # the latest tick in which a live agent decided
        self._clear()

    def deciding(self) -> list[tuple[DecisionBatch, list[int]]]:
        """Return the rows of the latest tick in which live agents request a decision."""
        return [
            (batch, rows)
            for batch in self.agents.controlled_decisions()
            if (rows := [row for row, slot in enumerate(batch.slots) if slot in self.live])
        ]

    def answer(self, actions: Mapping[str, Any]) -> Answer:
        """Return the answer for the agents that decide, or raise `ValueError` with one's name."""
        return [
            RowActions(
                batch,
                ALL_ROWS if len(rows) == len(batch.slots) else rows,
                _checked_actions([self.live[batch.slots[row]] for row in rows], actions),
            )
            for batch, rows in self.deciding()
        ]

    def after_reset(self) -> Task[list[AgentState]]:
        self._clear()
        self._admit_all((yield from self._await_first_decisions()))
        return self.states

    def after_step(self) -> Task[list[AgentState]]:
        self._cycles += 1
        self.states = list(self.live.values())
        for state in self.states:
            state.reward = state.group_reward = 0.0
            state.deciding = False
        return self._collect()

    def after_restart(self) -> Task[list[AgentState]]:
        found = yield from self._await_first_decisions()
        self._truncate_all()
        if self._rejoins and not self._is_last_cycle():
            self._admit_all(found)
        return self.states

    def _clear(self) -> None:
        self.states, self.live = [], {}
        self._finished_slots: set[int] = set()  # that have had their one agent
        self._joined = self._ticks = self._cycles = 0

    def _await_first_decisions(self) -> Task[Found]:
        agents = self.agents
        if self._episodes is not agents.episodes:
            self._last_round = []
            yield from self._name_expected_agents()
            self._episodes = agents.episodes
        yield from await_agents(agents, 1)
        first_tick = agents.tick
        found = yield from await_returning_agents(agents, self._together)
        yield from self._await_restarting_agents(found)
        self._last_round = agents.controlled_decisions()
        if agents.tick is not first_tick:
            agents.warnings.once(
                "first decisions",
                "Some agents' first decisions got the no-op, because reset() waited for the rest "
                "of expected_agents. If you leave that option out, each agent joins at its first "
                "decision.",
            )
        return found

    def _await_restarting_agents(self, found: Found) -> Task[None]:
        """Add to `found` the agents that played to the end, if others have come before them.

        Their ends do not show whether the game has disabled them. So wait one round for them.
        """
        agents = self.agents
        slots, controls = agents.episodes.slots, agents.router.controls
        awaited = set(found).union(*(batch.slots for batch in self._last_round))
        while True:
            playing = set(filter(agents.episodes.is_playing, found))
            is_missing = any(controls(slots[slot].behavior) for slot in awaited - playing)
            if len(playing) >= self._together or not is_missing:
                return
            yield agents.no_ops()
            deciding = yield from await_agents(agents, 1)
            is_next_round = not found.keys().isdisjoint(deciding)
            found.update(deciding)
            if is_next_round:
                return

    def _name_expected_agents(self) -> Task[None]:
        agents, expected = self.agents, self.agents.options.expected_agents or 1
        if expected == 1 or (agents.options.scene_reset == "relaunch" and self.names.in_order):
            return
        first_tick = agents.tick
        found = yield from discover_agents(agents, expected)
        for count, slot in enumerate(sorted(found)):
            self.names.give(agents, slot, count if self._rejoins else slot)
        # If agents take turns, waiting for all at each reset would skip each game's first move.
        deciding = sum(len(batch.slots) for batch in agents.controlled_decisions())
        self._together = expected if deciding >= expected else 1
        if agents.tick is not first_tick:
            yield from undo_discovery(agents)

    def _collect(self) -> Task[list[AgentState]]:
        is_last = self._is_last_cycle()
        while not self._take_tick(is_last):
            yield []
        if is_last:
            self._truncate_all()
        return self.states

    def _take_tick(self, is_last: bool) -> bool:
        """Take in the latest tick, and say whether it completes the step."""
        self._ticks += 1
        for end in self.agents.events.ends:
            if end.slot in self.live:
                self._end(end)
        has_decisions = False
        newcomers: Found = {}
        for batch in self.agents.controlled_decisions():
            has_decisions |= self._update_agents(batch, newcomers)
        if has_decisions:
            self._last_round = self.agents.controlled_decisions()
        self._truncate_silent()
        if not self.live and (is_last or not self._rejoins):
            return True  # any newcomer belongs to the next episode
        if is_last:
            return has_decisions
        for slot in sorted(newcomers):
            self._admit(slot, newcomers[slot])
        return has_decisions or bool(newcomers)

    def _update_agents(self, batch: DecisionBatch, newcomers: Found) -> bool:
        """Update the live agents in `batch`, say if there are any, and note who could join."""
        has_decisions = False
        masks = self.agents.spaces_of(batch.behavior).actions.flat_masks(batch.masks)
        columns = (batch.rewards.tolist(), batch.group_rewards.tolist(), masks, *batch.observations)
        for row, (slot, reward, group_reward, mask, *observation) in enumerate(
            zip(batch.slots, *columns, strict=True)
        ):
            if state := self.live.get(slot):
                state.observation, state.mask = tuple(observation), mask
                state.reward, state.group_reward = reward, group_reward
                state.decided_at = self._ticks
                state.deciding = has_decisions = True
            elif slot not in self._finished_slots:
                newcomers[slot] = DecisionRef(batch, row)
        return has_decisions

    def _admit_all(self, found: Found) -> None:
        for slot in sorted(filter(self.agents.episodes.is_playing, found)):
            self._admit(slot, found[slot])

    def _admit(self, slot: int, decision: DecisionRef) -> None:
        agents, (batch, row, _) = self.agents, decision
        spaces = agents.spaces_of(batch.behavior)
        state = self.live[slot] = AgentState(
            self.names.give(agents, slot, self._joined if self._rejoins else slot),
            spaces,
            tuple(sensor[row] for sensor in batch.observations),
            spaces.actions.flat_masks(batch.masks[row : row + 1])[0],
            self._ticks,
            deciding=batch in agents.events.decisions,
        )
        self.states.append(state)
        self._joined += 1
        if not self._rejoins:
            self._finished_slots.add(slot)

    def _end(self, end: EpisodeEnd) -> None:
        state = self.live.pop(end.slot)
        state.observation = end.observation
        state.reward, state.group_reward = end.reward, end.group_reward
        state.end(truncated=end.truncated)

    def _truncate_all(self) -> None:
        while self.live:
            self.live.popitem()[1].end(truncated=True)

    def _truncate_silent(self) -> None:
        default = None if self.agents.capabilities.reports_removals else _MAX_SILENT_TICKS
        if limit := self._max_silent_ticks or default:
            oldest = self._ticks - limit
            for slot in [slot for slot, state in self.live.items() if state.decided_at < oldest]:
                self.live.pop(slot).end(truncated=True)
                self.agents.episodes.abandon(slot)

    def _is_last_cycle(self) -> bool:
        return self.max_cycles is not None and self._cycles >= self.max_cycles


def checked_action(state: AgentState, actions: Mapping[str, Any]) -> Actions:
    """Return one agent's action in Unity's form, or raise `ValueError` with its name."""
    if actions.get(state.name) is None:
        raise ValueError(
            f"{state.name!r} requested a decision, and was given no action. Give an action to "
            "every agent that requests a decision."
        )
    try:
        return state.spaces.actions.from_single(actions[state.name])
    except ValueError as error:
        raise ValueError(f"The action for {state.name!r}: {error}") from None


def _checked_actions(states: list[AgentState], actions: Mapping[str, Any]) -> Actions:
    form = states[0].spaces.actions
    if not form.is_dict:
        try:
            return form.from_batch([actions.get(state.name) for state in states], len(states))
        except ValueError:
            pass  # one by one, to name the agent
    return joined_actions([checked_action(state, actions) for state in states])

"""Collectors that pass a player's ticks on as they are, with no rows and no names."""

from unity_gym._runner.collectors.collector import Collector, PlayerAgents, Task
from unity_gym._runner.discovery import await_agents, discover_agents, undo_discovery
from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd, TickEvents
from unity_gym._ticks import Tick


class TickCollector(Collector[Tick]):
    """Every tick, with no rule applied."""

    follows_episodes = False

    def after_reset(self) -> Task[Tick]:
        yield from ()
        return self.agents.tick

    after_step = after_reset


class EventCollector(Collector[TickEvents]):
    """The decisions and episode ends of the controlled agents.

    A step continues until there are some, unless it stops at `every_tick`.
    """

    def __init__(self, agents: PlayerAgents, *, every_tick: bool = False) -> None:
        super().__init__(agents)
        self._every_tick = every_tick
        self._knows_behaviors = False
        # Each open episode's latest decision, by slot. Only a restart needs them.
        self._latest: dict[int, DecisionBatch] = {}

    def after_reset(self) -> Task[TickEvents]:
        self._latest.clear()
        return self.after_restart()

    def after_step(self) -> Task[TickEvents]:
        agents = self.agents
        while True:
            ends, decisions = agents.controlled_ends(), agents.controlled_decisions()
            if ends or decisions or self._every_tick:
                return self._report(ends, decisions)
            yield []

    def after_restart(self) -> Task[TickEvents]:
        agents, expected = self.agents, self.agents.options.expected_agents or 1
        if not self._knows_behaviors:  # which is all that discovery is for here
            self._knows_behaviors, first_tick = True, agents.tick
            yield from discover_agents(agents, expected)
            if expected > 1 and agents.tick is not first_tick:
                yield from undo_discovery(agents)
        yield from await_agents(agents, 1)
        return self._report(self._truncate_all(), agents.controlled_decisions())

    def _report(self, ends: list[EpisodeEnd], decisions: list[DecisionBatch]) -> TickEvents:
        if self.agents.options.max_restarts:
            for end in ends:
                self._latest.pop(end.slot, None)
            for batch in decisions:
                self._latest.update(dict.fromkeys(batch.slots, batch))
        return TickEvents(ends, decisions, self.agents.events.reassigned)

    def _truncate_all(self) -> list[EpisodeEnd]:
        return [
            EpisodeEnd(
                slot,
                batch.behavior,
                tuple(sensor[row] for sensor in batch.observations),
                reward=0.0,
                group_reward=0.0,
                truncated=True,
                group=batch.groups.item(row),
                restarted=True,
            )
            for batch in dict.fromkeys(self._latest.values())
            for row, slot in enumerate(batch.slots)
            if self._latest.get(slot) is batch
        ]

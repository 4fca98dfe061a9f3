"""The adapter for `UnityAsyncEnv`."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from unity_gym._envs.interface import Agent, AgentInfo, BaseEnv, row_of
from unity_gym._spaces.batches import AgentBatch
from unity_gym.notebook._adapters.adapter import AgentResult, EnvAdapter, Results, end_of
from unity_gym.notebook._shapes import stacked


class AsyncAdapter(EnvAdapter):
    """An agent is a slot."""

    def __init__(self, env: Any, core: BaseEnv) -> None:
        super().__init__(env, core)
        self._batches: Mapping[str, AgentBatch] = {}
        self._decisions: dict[Agent, tuple[str, AgentBatch, int]] = {}  # each slot's latest

    def reset(self, seed: int | None) -> Results:
        self.env.async_reset(seed=seed)
        return self._results(self.env.recv())

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        self.env.send(
            {
                name: stacked(self.env.action_spaces[name], [actions[s] for s in batch.slots])
                for name, batch in self._batches.items()
                if len(batch)
            }
        )
        return self._results(self.env.recv())

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        name = self._decisions[agent][0]
        return self.env.observation_spaces[name], self.env.action_spaces[name]

    def info(self, agent: Agent) -> AgentInfo:
        name, batch, row = self._decisions[agent]
        info = super().info(name)
        team, group = batch.teams.item(row), batch.groups.item(row)
        identity = info.identity._replace(team=team, group=group, slot=int(agent))
        return info._replace(identity=identity, player=batch.players.item(row))

    def behavior_keys(self) -> set[str]:
        by_name = (self.interfaces[0].agent_info(name).spaces for name in self.env.action_spaces)
        return {*map(self.behavior_key, self._decisions), *(each.behavior.key for each in by_name)}

    def checked(self, agent: Agent | None) -> Agent | None:
        if agent is not None and not (isinstance(agent, Integral) and int(agent) >= 0):
            raise ValueError(f"agent must be a slot, as in a batch's slots, not {agent!r}.")
        return None if agent is None else int(agent)

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        batches = observation.values() if isinstance(observation, Mapping) else [None]
        if not all(isinstance(batch, AgentBatch) for batch in batches):
            raise ValueError("For a UnityAsyncEnv, pass the whole dict that recv() returned.")
        results = self._results(observation)
        slots = [slot for slot, result in results.items() if result.deciding]
        if (slot := next(iter(slots), None) if agent is None else agent) not in slots:
            raise ValueError(
                f"Slot {agent} requests no decision in these batches. Choose one of {slots}."
            )
        own = results[slot]
        return slot, own.observation, own.mask if mask is None and len(own.mask) else mask

    def _results(self, batches: Mapping[str, AgentBatch]) -> Results:
        self._batches = batches
        results: Results = {}
        for name, batch in batches.items():
            for row, slot in enumerate(batch.slots.tolist()):
                self._decisions[slot] = name, batch, row
                observation, reward = row_of(batch.observations, row), batch.rewards.item(row)
                results[slot] = AgentResult(observation, batch.masks[row], True, reward)
        for ended in (batch.ended for batch in batches.values()):
            for row, slot in enumerate(ended.slots.tolist()):
                results[slot] = replace(
                    results.get(slot, AgentResult(None, None, False)),
                    reward=ended.rewards.item(row),
                    end=end_of(True, ended.truncated[row]),
                    final_observation=row_of(ended.observations, row),
                )
        return results

"""Adapters for the envs whose agents have names: PettingZoo's and RLlib's."""

from collections.abc import Mapping
from typing import Any

from unity_gym._envs.interface import Agent
from unity_gym.notebook._adapters.adapter import EnvAdapter, Results, result_of


class ParallelAdapter(EnvAdapter):
    """An agent is a name."""

    def reset(self, seed: int | None) -> Results:
        observations, infos = self.env.reset(seed=seed)
        return {
            name: result_of(observations[name], 0.0, False, False, infos[name]) for name in infos
        }

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        stepped = self.env.step(actions)
        return {name: result_of(*(column[name] for column in stepped)) for name in stepped[0]}

    def is_over(self) -> bool:
        return not self.env.agents

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.env.observation_space(agent), self.env.action_space(agent)

    def checked(self, agent: Agent | None) -> Agent | None:
        if agent is not None and not isinstance(agent, str):
            raise ValueError(
                f"agent must be a name, not {agent!r}. The agents are {self.env.possible_agents}."
            )
        return agent

    def behavior_keys(self) -> set[str]:
        return set(map(self.behavior_key, self.interfaces[0].agents))

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        known = self.env.possible_agents
        if isinstance(observation, Mapping) and all(name in known for name in observation):
            name = agent or next(iter(observation), known[0])
            return name, observation.get(name), mask
        return agent or getattr(self.env, "agent_selection", None) or known[0], observation, mask


class AecAdapter(ParallelAdapter):
    """A step goes past the turns of agents whose episode has ended."""

    def reset(self, seed: int | None) -> Results:
        self.env.reset(seed=seed)
        return self._until_a_decision()

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        self.env.step(actions[self.env.agent_selection])
        return self._until_a_decision()

    def _until_a_decision(self) -> Results:
        results: Results = {}
        while self.env.agents:
            result = results[self.env.agent_selection] = result_of(*self.env.last())
            if not result.end:
                break
            self.env.step(None)
        return results


class RllibAdapter(ParallelAdapter):
    """RLlib keeps the agents of a last step in `agents`, where PettingZoo removes them."""

    _is_over = False

    def reset(self, seed: int | None) -> Results:
        self._is_over = False
        return super().reset(seed)

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        results = super().step(actions)
        self._is_over = all(name in results and results[name].end for name in self.env.agents)
        return results

    def is_over(self) -> bool:
        return self._is_over

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.env.get_observation_space(agent), self.env.get_action_space(agent)

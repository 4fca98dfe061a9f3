"""The adapter for `UnityGroupEnv`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unity_gym._envs.group_env import UnityGroupEnv
from unity_gym._envs.interface import Agent, AgentInfo, row_of
from unity_gym.notebook._adapters.adapter import AgentResult, EnvAdapter, Results, end_of
from unity_gym.notebook._shapes import stacked


class GroupAdapter(EnvAdapter):
    """An agent is a number: its row times `max_members`, plus its column."""

    core: UnityGroupEnv

    def reset(self, seed: int | None) -> Results:
        observations, info = self.env.reset(seed=seed)
        nobody = np.zeros(self.core.num_envs)
        return self._results(observations, nobody, nobody, info)

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        space, places = self.core.agent_action_space, np.arange(self._size)
        rows = [
            stacked(space, [actions[n] if n in actions else space.sample() for n in row])
            for row in places.reshape(self.core.num_envs, -1).tolist()
        ]
        observations, _, *rest = self.env.step(stacked(self.core.single_action_space, rows))
        return self._results(observations, *rest)

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.core.agent_observation_space, self.core.agent_action_space

    def info(self, agent: Agent) -> AgentInfo:
        return self.interfaces[0].agent_info(divmod(int(agent), self.core.max_members))

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        place = divmod(int(agent or 0), self.core.max_members)
        if isinstance(observation, Mapping) and "alive" in observation:
            observation = row_of(observation["agents"], place)
        return agent or 0, observation, mask[place] if np.ndim(mask) == 3 else mask

    @property
    def _size(self) -> int:
        return self.core.num_envs * self.core.max_members

    def _results(self, *stepped: Any) -> Results:
        observations, terminated, truncated, info = stepped
        results: Results = {}
        for agent, place in enumerate(np.ndindex(info["deciding"].shape)):
            row, column = place
            final = row_of(info.get("final_obs"), row)
            results[agent] = AgentResult(
                row_of(observations["agents"], place),
                row_of(info.get("action_mask"), place),
                bool(info["deciding"][place]),
                float(info["agent_rewards"][place] + info["group_reward"][row]),
                end_of(terminated[row], truncated[row]),
                final and row_of(final["agents"], column),
            )
        return results

"""Adapters for the envs whose agents are rows: Gymnasium's and Stable-Baselines3's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unity_gym._envs.interface import Agent, AgentInfo, BaseEnv, DecisionBatch, EnvInterface, row_of
from unity_gym._spaces.batches import unique_groups
from unity_gym.notebook._adapters.adapter import AgentResult, EnvAdapter, Results, end_of, result_of
from unity_gym.notebook._shapes import fits, stacked


class GymnasiumAdapter(EnvAdapter):
    """A `UnityEnv`, whose one agent is row 0."""

    def reset(self, seed: int | None) -> Results:
        observation, info = self.env.reset(seed=seed)
        return {0: result_of(observation, 0.0, False, False, info)}

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        return {0: result_of(*self.env.step(actions[0]))}


class VectorAdapter(EnvAdapter):
    """A `UnityVectorEnv`."""

    def reset(self, seed: int | None) -> Results:
        observations, info = self.env.reset(seed=seed)
        zeros = np.zeros(self.env.num_envs)
        return self._results(observations, zeros, zeros, zeros, info)

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        space = self.spaces(0)[1]  # the env ignores the action of a row that does not decide
        rows = [actions[n] if n in actions else space.sample() for n in range(self.env.num_envs)]
        return self._results(*self.env.step(stacked(space, rows)))

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.env.single_observation_space, self.env.single_action_space

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        row = int(agent or 0)
        if fits(self.spaces(row)[0], observation, self.env.num_envs):
            observation = row_of(observation, row)
        return row, observation, mask[row] if mask is not None and np.ndim(mask) == 2 else mask

    def _results(self, *stepped: Any) -> Results:
        observations, rewards, terminated, truncated, info = stepped
        return {
            row: AgentResult(
                row_of(observations, row),
                row_of(info.get("action_mask"), row),
                bool(info["deciding"][row]),
                float(rewards[row]),
                end_of(terminated[row], truncated[row]),
                row_of(info.get("final_obs"), row),
            )
            for row in range(self.env.num_envs)
        }


class Sb3Adapter(VectorAdapter):
    """A `UnityVecEnv`."""

    def reset(self, seed: int | None) -> Results:
        if seed is not None:
            self.env.seed(seed)
        observations, zeros = self.env.reset(), np.zeros(self.env.num_envs)
        return self._results(observations, zeros, zeros, self.env.unwrapped.reset_infos)

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return EnvAdapter.spaces(self, agent)

    def _results(self, *stepped: Any) -> Results:
        observations, rewards, dones, infos = stepped
        masks = self.env.env_method("action_masks")
        reset_infos = self.env.unwrapped.reset_infos  # a wrapper's own are never filled
        return {
            row: AgentResult(
                row_of(observations, row),
                masks[row],
                (reset_infos[row] if dones[row] else info).get("deciding", True),
                float(rewards[row]),
                end_of(dones[row], info.get("TimeLimit.truncated")),
                info.get("terminal_observation"),
            )
            for row, info in enumerate(infos)
        }


class DummyVecAdapter(Sb3Adapter):
    """Each row is a `UnityEnv`, which knows nothing of the other rows."""

    def __init__(self, env: Any, core: BaseEnv) -> None:
        super().__init__(env, core)
        self.interfaces = list(map(EnvInterface, env.unwrapped.envs))

    def info(self, agent: Agent) -> AgentInfo:
        row = int(agent)
        info = self.interfaces[row].agent_info()
        group = int(unique_groups(info.identity.group, row, len(self.interfaces)))
        return info._replace(identity=info.identity._replace(group=group, slot=row), player=row)

    def pending_by_slot(self) -> dict[int, DecisionBatch]:
        rows = enumerate(self.interfaces)
        return {row: pending.batch for row, each in rows for pending in each.pending()}

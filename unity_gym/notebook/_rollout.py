"""Follows one agent through an episode, while policies control the rest."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from unity_gym._checks import optional_integer
from unity_gym._envs.interface import Agent
from unity_gym.notebook._adapters.adapter import EnvAdapter, Results
from unity_gym.notebook._controls import Controls
from unity_gym.notebook._normalizers import frozen_normalizers
from unity_gym.notebook._watched_policies import Policies

_MOST_STEPS_TO_APPEAR = 1000


@dataclass
class Timestep:
    """What the agent saw at a decision or at its episode's end, with the reward and its action."""

    observation: Any
    mask: Any
    reward: float
    end: str = ""
    action: Any = None


class Rollout:
    """Resets the env, and stops at each decision of `agent`, and at its episode's end.

    Attributes:
        behavior_key: The agent's behavior and team.
        spaces: Those of the agent's behavior in this episode, without any wrapper.
        controls: For the agent's action space, as the wrappers leave it.
    """

    agent: Agent

    def __init__(
        self, adapter: EnvAdapter, agent: Agent | None, policy: Any, seed: int | None
    ) -> None:
        agent = adapter.checked(agent)
        self._adapter = adapter
        self.policies = Policies(adapter, policy, optional_integer("seed", seed, 0))
        self.timesteps: list[Timestep] = []
        with frozen_normalizers(adapter.env):
            results = adapter.reset(seed)
            self.agent = next(iter(results)) if agent is None else agent
            self._run_to_next_timestep(results)
        self.behavior_key = adapter.behavior_key(self.agent)
        self.spaces = adapter.info(self.agent).spaces
        self.controls = Controls(adapter.spaces(self.agent)[1], self.spaces.actions)

    def step(self, action: Any = None) -> None:
        """Send the agent's action, or else its policy's, and step until its next timestep."""
        actions = self.policies.choose(self._results, None if action is None else self.agent)
        actions.setdefault(self.agent, action)
        self.timesteps[-1].action = copy.deepcopy(actions[self.agent])
        with frozen_normalizers(self._adapter.env):
            self._run_to_next_timestep(self._adapter.step(actions))

    def _run_to_next_timestep(self, results: Results) -> None:
        steps, reward = 0, 0.0
        while True:
            self._results = results
            for agent in [agent for agent, result in results.items() if result.end]:
                self.policies.end_episode(agent)
            if own := results.get(self.agent):
                if not self.timesteps:  # an end before its first decision is an earlier episode's
                    own = replace(own, reward=0.0, end="", final_observation=None)
                reward += own.reward
                if own.end or own.deciding:
                    final = own.final_observation
                    observation = copy.deepcopy(own.observation if final is None else final)
                    mask = None if own.end else own.mask
                    self.timesteps.append(Timestep(observation, mask, reward, own.end))
                    return
            steps += 1
            if self._adapter.is_over() or (not self.timesteps and steps > _MOST_STEPS_TO_APPEAR):
                known = getattr(self._adapter.env, "possible_agents", list(results))
                raise ValueError(
                    f"{self.agent!r} never requested a decision. The agents are {known}."
                )
            results = self._adapter.step(self.policies.choose(results))

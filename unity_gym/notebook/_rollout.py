"""Follows one agent through an episode, while policies control the rest."""

import copy
import inspect
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.base import Agent, row_of
from unity_gym._runner.batches import PolicyBatch
from unity_gym._specs import for_behavior
from unity_gym.notebook._adapters import EnvAdapter, Results, stacked
from unity_gym.notebook._controls import Controls, flat_mask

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
        spaces: Those of the agent's behavior in this episode, without any wrapper.
        action_space: The agent's, as the wrappers leave it.
    """

    agent: Agent

    def __init__(
        self, adapter: EnvAdapter, agent: Agent | None, policy: Any, seed: int | None
    ) -> None:
        agent = adapter.checked(agent)
        for each in policy.values() if isinstance(policy, Mapping) else [policy]:
            if not (each is None or callable(each) or hasattr(each, "predict")):
                raise TypeError(
                    f"A policy is a function or has predict(), and {each!r} is neither."
                )
        self._adapter, self._policy = adapter, policy
        self._in_episode: set[Agent] = set()
        self._recurrent_states: dict[Agent, tuple[NDArray[Any], ...]] = {}
        self.timesteps: list[Timestep] = []
        results = adapter.reset(seed)
        self._random = np.random.default_rng(seed)
        self.agent = next(iter(results)) if agent is None else agent
        self._run_to_next_timestep(results)
        self.spaces = adapter.info(self.agent).spaces
        self.action_space = adapter.spaces(self.agent)[1]

    def step(self, action: Any = None) -> None:
        """Send the agent's action, or else its policy's, and play on to its next timestep."""
        actions = self._choose_actions(skipped=None if action is None else self.agent)
        actions.setdefault(self.agent, action)
        self.timesteps[-1].action = copy.deepcopy(actions[self.agent])
        self._run_to_next_timestep(self._adapter.step(actions))

    def _run_to_next_timestep(self, results: Results) -> None:
        steps, reward = 0, 0.0
        while True:
            self._results = results
            for agent in [agent for agent, result in results.items() if result.end]:
                self._in_episode.discard(agent)
                self._recurrent_states.pop(agent, None)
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
                raise ValueError(f"{self.agent!r} never requested a decision. Agents: {known}.")
            results = self._adapter.step(self._choose_actions())

    def _choose_actions(self, skipped: Agent | None = None) -> dict[Agent, Any]:
        teams: dict[tuple[str, int], list[Agent]] = defaultdict(list)
        for agent, result in self._results.items():
            if result.deciding and agent != skipped:
                identity = self._adapter.info(agent).identity
                teams[identity.behavior, identity.team].append(agent)
        actions: dict[Agent, Any] = {}
        for (name, team), agents in teams.items():
            policy = self._policy
            if isinstance(policy, Mapping):
                behavior = self._adapter.info(agents[0]).spaces.behavior  # teams share this
                policy = for_behavior(policy, replace(behavior, key=f"{name}?team={team}"), None)
            actions.update(zip(agents, self._actions_of(policy, agents), strict=True))
        self._in_episode.update(actions)
        return actions

    def _actions_of(self, policy: Any, agents: list[Agent]) -> list[Any]:
        if policy is None:
            action_format = self._adapter.info(agents[0]).spaces.actions
            controls = Controls(self._adapter.spaces(agents[0])[1], action_format)
            return [controls.random(self._results[agent].mask, self._random) for agent in agents]
        batch = self._batch(agents)
        is_model = hasattr(policy, "predict")
        actions = self._predict(policy, batch, agents) if is_model else policy(batch)
        try:
            return [row_of(actions, row) for row in range(len(agents))]
        except (TypeError, IndexError):
            raise ValueError(
                f"A policy returns an action for each of the batch's {len(agents)} rows, as in "
                f"[action] * len(batch), not {actions!r}."
            ) from None

    def _batch(self, agents: list[Agent]) -> PolicyBatch:
        results = [self._results[agent] for agent in agents]
        infos = [self._adapter.info(agent) for agent in agents]
        return PolicyBatch(
            stacked(self._adapter.spaces(agents[0])[0], [each.observation for each in results]),
            np.stack([flat_mask(result.mask) for result in results]),
            np.array([info.identity.slot for info in infos], np.int64),
            np.array([agent not in self._in_episode for agent in agents]),
            players=np.array([info.player for info in infos], np.int64),
            teams=np.array([info.identity.team for info in infos], np.int64),
            groups=np.array([info.identity.group for info in infos], np.int64),
        )

    def _predict(self, model: Any, batch: PolicyBatch, agents: list[Agent]) -> Any:
        takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        actions, state = model.predict(
            batch.observations,
            state=self._recurrent_state(agents),
            episode_start=batch.episode_starts,
            deterministic=True,
            **({"action_masks": batch.masks} if takes_masks else {}),
        )
        if state is not None:
            for row, agent in enumerate(agents):
                self._recurrent_states[agent] = tuple(part[:, row] for part in state)
        return actions

    def _recurrent_state(self, agents: list[Agent]) -> tuple[NDArray[Any], ...] | None:
        """Return the agents' states as Stable-Baselines3 has them: (layers, agents, size) each."""
        states = [self._recurrent_states.get(agent) for agent in agents]
        if (example := next(filter(None, states), None)) is None:
            return None
        zeros = tuple(map(np.zeros_like, example))
        parts = zip(*(state or zeros for state in states), strict=True)
        return tuple(np.stack(part, axis=1) for part in parts)

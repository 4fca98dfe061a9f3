"""Follows one agent through an episode, while policies drive the rest."""

import copy
import inspect
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from unity_gym._runner.batches import PolicyBatch
from unity_gym.notebook._controls import Controls, flat_mask
from unity_gym.notebook._hosts import Agent, Host, Reports, row_of, stacked

_MOST_STEPS_TO_APPEAR = 1000


@dataclass
class Moment:
    """What the agent saw at a decision or its ending, with the reward and its own reply."""

    observation: Any
    mask: Any
    reward: float
    ending: str = ""
    action: Any = None


class Episode:
    """Resets the env, and stops at each decision of `agent`, and at its ending."""

    agent: Agent

    def __init__(self, host: Host, agent: Agent | None, policy: Any, seed: int | None) -> None:
        chosen = host.chosen(agent)
        for each in policy.values() if isinstance(policy, Mapping) else [policy]:
            if not (each is None or callable(each) or hasattr(each, "predict")):
                raise TypeError(
                    f"A policy is a function or has predict(), and {each!r} is neither."
                )
        self._host, self._policy = host, policy
        self._under_way: set[Agent] = set()
        self._memories: dict[tuple[int, ...], Any] = {}
        self.moments: list[Moment] = []
        reports = host.reset(seed)
        self._random = np.random.default_rng(seed)
        self.agent = next(iter(reports)) if chosen is None else chosen
        self._play_on(reports)

    def step(self, action: Any = None) -> None:
        """Send the agent's action, or else its policy's, and play on to its next moment."""
        actions = self._decide(but=None if action is None else self.agent)
        actions.setdefault(self.agent, action)
        self.moments[-1].action = copy.deepcopy(actions[self.agent])
        self._play_on(self._host.step(actions))

    def _play_on(self, reports: Reports) -> None:
        steps, reward = 0, 0.0
        while True:
            self._reports = reports
            self._under_way -= {agent for agent, report in reports.items() if report.ending}
            if own := reports.get(self.agent):
                reward += own.reward
                if own.ending or own.asks:
                    final = own.final_observation
                    seen = copy.deepcopy(own.observation if final is None else final)
                    mask = None if own.ending else own.mask
                    self.moments.append(Moment(seen, mask, reward, own.ending))
                    return
            steps += 1
            is_over = not getattr(self._host.env, "agents", True)
            if is_over or (not self.moments and steps > _MOST_STEPS_TO_APPEAR):
                known = getattr(self._host.env, "possible_agents", list(reports))
                raise ValueError(f"{self.agent!r} never asked for a decision. Agents: {known}.")
            reports = self._host.step(self._decide())

    def _decide(self, but: Agent | None = None) -> dict[Agent, Any]:
        teams: dict[tuple[str, int], list[Agent]] = defaultdict(list)
        for agent, report in self._reports.items():
            if report.asks and agent != but:
                teams[self._host.identity(agent)[:2]].append(agent)
        actions: dict[Agent, Any] = {}
        for (name, team), agents in teams.items():
            policy = self._policy
            if isinstance(policy, Mapping):
                policy = policy.get(f"{name}?team={team}", policy.get(name))
            actions.update(zip(agents, self._ask(policy, agents), strict=True))
        self._under_way.update(actions)
        return actions

    def _ask(self, policy: Any, agents: list[Agent]) -> list[Any]:
        reports = [self._reports[agent] for agent in agents]
        observation_space, action_space = self._host.spaces(agents[0])
        if policy is None:
            controls = Controls(action_space, self._host.format(agents[0]).actions)
            return [controls.random(report.mask, self._random) for report in reports]
        batch = PolicyBatch(
            stacked(observation_space, [report.observation for report in reports]),
            np.stack([flat_mask(report.mask) for report in reports]),
            np.array([self._host.identity(agent)[2] for agent in agents]),
            np.array([agent not in self._under_way for agent in agents]),
        )
        actions = self._predict(policy, batch) if hasattr(policy, "predict") else policy(batch)
        try:
            return [row_of(actions, row) for row in range(len(agents))]
        except (TypeError, IndexError):
            raise ValueError(
                f"A policy returns an action for each of the batch's {len(agents)} rows, as in "
                f"[action] * len(batch), not {actions!r}."
            ) from None

    def _predict(self, model: Any, batch: PolicyBatch) -> Any:
        takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        slots = tuple(batch.slots.tolist())
        actions, self._memories[slots] = model.predict(
            batch.observations,
            state=self._memories.get(slots),
            episode_start=batch.episode_starts,
            deterministic=True,
            **({"action_masks": batch.masks} if takes_masks else {}),
        )
        return actions

"""One way to step every kind of env: actions by agent in, reports by agent out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array
from pettingzoo import AECEnv, ParallelEnv

from unity_gym._envs.base import BaseEnv
from unity_gym._spaces import BehaviorSpaces

Agent = int | str  # a row, or a PettingZoo name


@dataclass(frozen=True)
class Report:
    """What one agent has just been told."""

    observation: Any
    mask: Any  # in any of the forms that envs give, or None
    asks: bool
    reward: float = 0.0
    ending: str = ""
    final_observation: Any = None  # where `observation` is already the next episode's


Reports = dict[Agent, Report]


class Host(ABC):
    """An env, perhaps wrapped, with the env of ours that is inside it."""

    def __init__(self, env: Any, core: Any) -> None:
        self.env, self.core = env, core

    @abstractmethod
    def reset(self, seed: int | None) -> Reports:
        """Begin an episode."""

    @abstractmethod
    def step(self, actions: Mapping[Agent, Any]) -> Reports:
        """Take an action for each agent that asks."""

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        """Return one agent's observation space and action space, as the wrappers leave them."""
        return self.env.observation_space, self.env.action_space

    def format(self, agent: Agent) -> BehaviorSpaces:
        """Return what our own env knows of the agent's behavior."""
        return self.core.agent_info(0).spaces  # type: ignore[no-any-return]

    def identity(self, agent: Agent) -> tuple[str, int, int]:
        """Return the agent's behavior, team and slot."""
        behavior = self.format(agent).behavior
        return behavior.name, behavior.team, int(agent)

    def chosen(self, agent: Agent | None) -> Agent | None:
        """Return the agent that the caller means, or None for whichever asks first."""
        rows = getattr(self.env, "num_envs", 1)
        if agent is not None and not (isinstance(agent, Integral) and 0 <= int(agent) < rows):
            raise ValueError(f"agent must be a row from 0 to {rows - 1}, not {agent!r}.")
        return int(agent or 0)


class _Single(Host):
    def reset(self, seed: int | None) -> Reports:
        observation, info = self.env.reset(seed=seed)
        return {0: _report(observation, 0.0, False, False, info)}

    def step(self, actions: Mapping[Agent, Any]) -> Reports:
        return {0: _report(*self.env.step(actions[0]))}


class Rows(Host):
    """A Gymnasium vector env."""

    def reset(self, seed: int | None) -> Reports:
        observations, info = self.env.reset(seed=seed)
        nothing = np.zeros(self.env.num_envs)
        return self._reports(observations, nothing, nothing, nothing, info)

    def step(self, actions: Mapping[Agent, Any]) -> Reports:
        return self._reports(*self.env.step(self._batch(actions)))

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.env.single_observation_space, self.env.single_action_space

    def _batch(self, actions: Mapping[Agent, Any]) -> Any:
        space = self.spaces(0)[1]  # the env ignores the action of a row that did not ask
        rows = range(self.env.num_envs)
        return stacked(space, [actions[row] if row in actions else space.sample() for row in rows])

    def _reports(self, *stepped: Any) -> Reports:
        observations, rewards, terminated, truncated, info = stepped
        finals, masks = info.get("final_obs"), info.get("action_mask")
        reports: Reports = {}
        for row in range(self.env.num_envs):
            ending = _ending(terminated[row], truncated[row])
            reports[row] = Report(
                row_of(observations, row),
                row_of(masks, row),
                bool(info["deciding"][row]) and not (ending and finals is None),
                float(rewards[row]),
                ending,
                row_of(finals, row),
            )
        return reports


class _Sb3Rows(Rows):
    def reset(self, seed: int | None) -> Reports:
        if seed is not None:
            self.env.seed(seed)
        rows = self.env.num_envs
        return self._reports(self.env.reset(), [0.0] * rows, [False] * rows, [{}] * rows)

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return Host.spaces(self, agent)

    def _reports(self, *stepped: Any) -> Reports:
        observations, rewards, dones, infos = stepped
        masks = self.env.env_method("action_masks")
        return {
            row: Report(
                row_of(observations, row),
                masks[row],
                bool(dones[row] or info.get("deciding", True)),
                float(rewards[row]),
                _ending(dones[row], info.get("TimeLimit.truncated")),
                info.get("terminal_observation"),
            )
            for row, info in enumerate(infos)
        }


class Named(Host):
    """A PettingZoo parallel env."""

    def reset(self, seed: int | None) -> Reports:
        observations, infos = self.env.reset(seed=seed)
        return {name: _report(observations[name], 0.0, False, False, infos[name]) for name in infos}

    def step(self, actions: Mapping[Agent, Any]) -> Reports:
        stepped = self.env.step(actions)
        return {name: _report(*(column[name] for column in stepped)) for name in stepped[0]}

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.env.observation_space(agent), self.env.action_space(agent)

    def format(self, agent: Agent) -> BehaviorSpaces:
        return self.core.agent_info(agent).spaces  # type: ignore[no-any-return]

    def identity(self, agent: Agent) -> tuple[str, int, int]:
        identity = self.core.describe(agent)
        return identity.behavior, identity.team, identity.slot

    def chosen(self, agent: Agent | None) -> Agent | None:
        if agent is not None and not isinstance(agent, str):
            raise ValueError(f"agent must be a name, as in {self.env.possible_agents}: {agent!r}.")
        return agent


class _Turns(Named):
    def reset(self, seed: int | None) -> Reports:
        self.env.reset(seed=seed)
        return self._until_one_asks()

    def step(self, actions: Mapping[Agent, Any]) -> Reports:
        self.env.step(actions[self.env.agent_selection])
        return self._until_one_asks()

    def _until_one_asks(self) -> Reports:
        reports: Reports = {}
        while self.env.agents:
            report = reports[self.env.agent_selection] = _report(*self.env.last())
            if not report.ending:
                break
            self.env.step(None)
        return reports


def host_of(env: Any) -> Host:
    """Return the host for one of our envs, or for a wrapper around one."""
    core = getattr(env, "unwrapped", None)
    if hasattr(env, "env_method") and hasattr(core, "envs"):  # Stable-Baselines3's DummyVecEnv
        core = core.envs[0].unwrapped  # type: ignore[union-attr]
    if not isinstance(core, BaseEnv):
        raise TypeError(
            "Expected a UnityEnv, a vector env or a PettingZoo env of unity_gym, or a wrapper "
            f"around one, not {type(env).__name__}."
        )
    hosts: dict[type, Any] = {
        gymnasium.Env: _Single,
        VectorEnv: Rows,
        ParallelEnv: Named,
        AECEnv: _Turns,
    }
    host: Host = next((hosts[api] for api in hosts if isinstance(env, api)), _Sb3Rows)(env, core)
    return host


def row_of(batch: Any, row: int) -> Any:
    """Return one row of a batch of observations, actions or masks."""
    if isinstance(batch, Mapping):
        return {key: row_of(part, row) for key, part in batch.items()}
    return None if batch is None else batch[row]


def stacked(space: Any, rows: list[Any]) -> Any:
    """Return members of a space as one batch."""
    batch: Any = create_empty_array(space, len(rows))
    return concatenate(space, rows, batch)


def _report(observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> Report:
    ending = _ending(terminated, truncated)
    asks = not ending and info.get("deciding", True)
    return Report(observation, info.get("action_mask"), asks, float(reward), ending)


def _ending(has_ended: Any, truncated: Any) -> str:
    return "truncated" if truncated else "terminated" if has_ended else ""

"""The wrappers of ML-Agents 4.1, for Gymnasium and today's PettingZoo.

An agent plays one episode between two resets. Its `info["action_mask"]` is 1 where allowed.
"""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from unity_gym.compat._named_agents import NamedAgents, Turn
from unity_gym.compat._single_agent import ActionFlattener, SingleAgentWrapper, UnityGymException

__all__ = [
    "ActionFlattener",
    "UnityAECEnv",
    "UnityGymException",
    "UnityParallelEnv",
    "UnityPettingzooBaseEnv",
    "UnityToGymWrapper",
]


class UnityToGymWrapper(SingleAgentWrapper, gymnasium.Env[Any, Any]):
    """Gives a scene with one agent Gymnasium's API. The arguments are those of the older form."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Reset the scene. The game takes its seed from `UnityEnvironment`, and not from here."""
        super().reset(seed=seed)
        observation, info = self._reset()
        return self._in_space(observation), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Return the observation, the reward, terminated, truncated and an info."""
        observation, reward, is_end, info = self._step(action)
        truncated = is_end and bool(info["step"].interrupted[0])
        return self._in_space(observation), float(reward), is_end and not truncated, truncated, info

    def _in_space(self, observation: Any) -> Any:
        return tuple(observation) if self._gives_list else observation


class UnityPettingzooBaseEnv(NamedAgents):
    """`agents` are those whose episode has begun and has not ended."""

    def _restart(self) -> None:
        self._finished: set[str] = set()
        self.agents = []
        super()._restart()

    def _take_turns(self) -> dict[str, Turn]:
        """Return the next reports of the agents that still play. The others get zeros."""
        shown: dict[str, Turn] = {}
        while not shown:
            self._advance()
            while self._turns:
                turn = self._turns.popleft()
                if turn.agent in self._finished or (turn.is_end and turn.agent not in self.agents):
                    continue
                shown[turn.agent] = turn
                if turn.is_end:
                    self._finished.add(turn.agent)
                elif turn.forbidden:
                    masks = tuple((~branch).astype(np.int8) for branch in turn.forbidden)
                    mask = masks if masks[1:] else masks[0]
                    is_hybrid = isinstance(self.action_spaces[turn.agent], gymnasium.spaces.Tuple)
                    turn.info["action_mask"] = (None, mask) if is_hybrid else mask
        self.agents += [agent for agent in shown if agent not in self.agents]
        return shown

    def _begin(self, seed: int | None) -> None:
        if seed is not None:
            self.seed(seed)
        self._restart()


class UnityParallelEnv(UnityPettingzooBaseEnv, ParallelEnv[str, Any, Any]):
    """An agent that waits repeats its observation, and its `info["deciding"]` is false."""

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        """Reset the scene, and return the first observations and infos."""
        self._begin(seed)
        self._latest: dict[str, Turn] = {}
        observations, *_, infos = self._outcome()
        return observations, infos

    def step(self, actions: Mapping[str, Any]) -> Any:
        """Return the observations, rewards, terminations, truncations and infos."""
        if not self.agents:
            raise UnityGymException("Every agent's episode has ended. Call reset() before step().")
        for agent in self._deciding & actions.keys():
            self._act(agent, actions[agent])
        return self._outcome()

    def _outcome(self) -> tuple[dict[str, Any], ...]:
        turns: dict[str, Turn] = {}
        self._deciding: set[str] = set()
        while not (turns and (self._deciding or not self.agents)):
            turns |= self._take_turns()
            self.agents = [agent for agent in self.agents if agent not in self._finished]
            self._deciding = turns.keys() - self._finished
        for agent in self.agents:
            latest = self._latest[agent] = turns.get(agent) or self._latest[agent]
            turn = latest._replace(info=latest.info | {"deciding": agent in turns})
            turns[agent] = (
                turn
                if agent in turns
                else turn._replace(reward=0.0, info=turn.info | {"group_reward": 0.0})
            )
        columns = zip(*map(_outcome_of, turns.values()), strict=True)
        return tuple(dict(zip(turns, column, strict=True)) for column in columns)


class UnityAECEnv(UnityPettingzooBaseEnv, AECEnv[str, Any, Any]):
    """The agents that Unity reports on take their turns, and then the game steps."""

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        """Reset the scene."""
        self._begin(seed)
        self._observations: dict[str, Any] = {}
        self.rewards, self._cumulative_rewards, self.infos = {}, {}, {}
        self.terminations, self.truncations = {}, {}
        self._waiting: list[str] = []
        self._select()

    def observe(self, agent: str) -> Any:
        """Return the agent's latest observation."""
        return self._observations[agent]

    def step(self, action: Any) -> None:
        """Take the action of `agent_selection`, or None if its episode has ended."""
        agent = self.agent_selection
        if agent in self._finished:
            self.agents.remove(agent)
            for each in (
                self.rewards,
                self._cumulative_rewards,
                self.terminations,
                self.truncations,
                self.infos,
            ):
                del each[agent]
        else:
            self._act(agent, action)
            self._cumulative_rewards[agent] = 0
        self._clear_rewards()
        if self.agents:
            self._select()

    def _select(self) -> None:
        if not self._waiting:
            for agent, turn in self._take_turns().items():
                self._observations[agent], reward, *rest = _outcome_of(turn)
                self.terminations[agent], self.truncations[agent], self.infos[agent] = rest
                self.rewards[agent] = self._cumulative_rewards[agent] = reward
                self._waiting.append(agent)
        self.agent_selection = self._waiting.pop(0)


def _outcome_of(turn: Turn) -> tuple[Any, ...]:
    truncated = turn.info.get("interrupted", False)
    observation = turn.sensors[0] if len(turn.sensors) == 1 else tuple(turn.sensors)
    return observation, turn.reward, turn.is_end and not truncated, truncated, turn.info

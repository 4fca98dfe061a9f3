"""What every adapter offers, and the result that it gives for each agent."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from unity_gym._envs.interface import Agent, AgentInfo, BaseEnv, DecisionBatch, EnvInterface


@dataclass(frozen=True)
class AgentResult:
    """One agent's part of a step or a reset."""

    observation: Any
    mask: Any  # in any of the forms that envs give, or None
    deciding: bool
    reward: float = 0.0
    end: str = ""  # "terminated" or "truncated", if its episode has ended
    final_observation: Any = None  # where `observation` may be the next episode's


Results = dict[Agent, AgentResult]


class EnvAdapter(ABC):
    """An env, perhaps wrapped, with the env of ours that is inside it.

    An agent is a row, unless a subclass says otherwise.
    """

    def __init__(self, env: Any, core: BaseEnv) -> None:
        self.env, self.core = env, core
        self.interfaces = [EnvInterface(core)]  # one for each env of ours that is inside

    @abstractmethod
    def reset(self, seed: int | None) -> Results:
        """Begin an episode."""

    @abstractmethod
    def step(self, actions: Mapping[Agent, Any]) -> Results:
        """Take an action for each agent that decides."""

    def is_over(self) -> bool:
        """Whether no agent can decide again before a reset."""
        return False

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        """Return one agent's observation space and action space, as the wrappers leave them."""
        return self.env.observation_space, self.env.action_space

    def info(self, agent: Agent) -> AgentInfo:
        """Return what our own env knows of the agent."""
        return self.interfaces[0].agent_info(agent)

    def checked(self, agent: Agent | None) -> Agent | None:
        """Return the agent that the caller means, or None for whichever comes first."""
        rows = self._size
        if agent is not None and not (isinstance(agent, Integral) and 0 <= int(agent) < rows):
            raise ValueError(f"agent must be a row from 0 to {rows - 1}, not {agent!r}.")
        return int(agent or 0)

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        """Return an agent, with its part of an observation and a mask that may be all agents'."""
        return agent or 0, observation, mask

    def behavior_key(self, agent: Agent) -> str:
        """Return the agent's behavior and team, as in `"Striker?team=1"`."""
        identity = self.info(agent).identity
        return f"{identity.behavior}?team={identity.team}"

    def behavior_keys(self) -> set[str]:
        """Return those of all agents that the env knows."""
        return set(map(self.behavior_key, range(self._size)))

    def pending_by_slot(self) -> dict[int, DecisionBatch]:
        """Return each deciding agent's row as Unity sent it, by the slot that `info` gives."""
        return self.interfaces[0].pending_by_slot()

    @property
    def _size(self) -> int:
        return getattr(self.env, "num_envs", 1)


def result_of(
    observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
) -> AgentResult:
    """Return the result for one agent's five values, as Gymnasium's `step` gives them."""
    end = end_of(terminated, truncated)
    deciding = not end and info.get("deciding", True)
    return AgentResult(observation, info.get("action_mask"), deciding, float(reward), end)


def end_of(has_ended: Any, truncated: Any) -> str:
    """Return the word for how an episode ended, or an empty text if it goes on."""
    return "truncated" if truncated else "terminated" if has_ended else ""

"""The types of the low-level API, and the interface that its wrappers are written against."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from unity_gym.compat.mlagents_envs._actions import ActionSpec, ActionTuple
from unity_gym.compat.mlagents_envs._steps import (
    BehaviorSpec,
    DecisionStep,
    DecisionSteps,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
    TerminalStep,
    TerminalSteps,
)

__all__ = [
    "ActionSpec",
    "ActionTuple",
    "AgentId",
    "BaseEnv",
    "BehaviorMapping",
    "BehaviorName",
    "BehaviorSpec",
    "DecisionStep",
    "DecisionSteps",
    "DimensionProperty",
    "GroupId",
    "ObservationSpec",
    "ObservationType",
    "TerminalStep",
    "TerminalSteps",
]

AgentId = int
GroupId = int
BehaviorName = str


class BehaviorMapping(Mapping[str, BehaviorSpec]):
    """A read-only view of specs by behavior name."""

    def __init__(self, specs: Mapping[str, BehaviorSpec]) -> None:
        self._specs = specs

    def __getitem__(self, behavior: str) -> BehaviorSpec:
        return self._specs[behavior]

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)


class BaseEnv(ABC):
    """A scene that is stepped as a whole, and read one behavior at a time."""

    @property
    @abstractmethod
    def behavior_specs(self) -> Mapping[str, BehaviorSpec]:
        """The behaviors that have reported so far. More can appear in any step."""

    @abstractmethod
    def reset(self) -> None:
        """Reset the scene, and forget the actions that were set."""

    @abstractmethod
    def step(self) -> None:
        """Send the actions, and wait until some agent reports. Unset actions are zeros."""

    @abstractmethod
    def get_steps(self, behavior_name: str) -> tuple[DecisionSteps, TerminalSteps]:
        """Return the behavior's reports in the latest step. One agent can be in both."""

    @abstractmethod
    def set_actions(self, behavior_name: str, action: ActionTuple) -> None:
        """Set the next step's actions: a row for each of the behavior's `DecisionSteps`."""

    @abstractmethod
    def set_action_for_agent(self, behavior_name: str, agent_id: int, action: ActionTuple) -> None:
        """Set one agent's action for the next step, from a single row."""

    @abstractmethod
    def close(self) -> None:
        """End the player."""

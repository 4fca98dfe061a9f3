"""What a behavior observes, and the reports of its agents in one step."""

import enum
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from unity_gym.compat.mlagents_envs._actions import ActionSpec

_Step = TypeVar("_Step")


class DimensionProperty(enum.IntFlag):
    """What a sensor declares about one axis of its observation."""

    UNSPECIFIED = 0
    NONE = 1
    TRANSLATIONAL_EQUIVARIANCE = 2
    VARIABLE_SIZE = 4


class ObservationType(enum.Enum):
    """Whether the game marks a sensor as a goal signal."""

    DEFAULT = 0
    GOAL_SIGNAL = 1


class ObservationSpec(NamedTuple):
    """One sensor. An image has its channels first or last, as the build's package declares."""

    shape: tuple[int, ...]
    dimension_property: tuple[DimensionProperty, ...]
    observation_type: ObservationType
    name: str


class BehaviorSpec(NamedTuple):
    """A behavior's sensors, in the order of `obs`, and its actions."""

    observation_specs: list[ObservationSpec]
    action_spec: ActionSpec


class DecisionStep(NamedTuple):
    """One row of `DecisionSteps`."""

    obs: list[NDArray[np.float32]]
    reward: float
    agent_id: int
    action_mask: list[NDArray[np.bool_]] | None
    group_id: int
    group_reward: float


class TerminalStep(NamedTuple):
    """One row of `TerminalSteps`."""

    obs: list[NDArray[np.float32]]
    reward: float
    interrupted: bool
    agent_id: int
    group_id: int
    group_reward: float


class _Steps(Mapping[int, _Step]):
    obs: list[NDArray[np.float32]]
    reward: NDArray[Any]
    agent_id: NDArray[Any]
    group_id: NDArray[Any]
    group_reward: NDArray[Any]

    @cached_property
    def agent_id_to_index(self) -> dict[int, int]:
        """The row of each agent, by its id."""
        return {agent: row for row, agent in enumerate(self.agent_id)}

    def __len__(self) -> int:
        return len(self.agent_id)

    def __iter__(self) -> Iterator[int]:
        return iter(self.agent_id)

    def _shared_fields(self, row: int) -> dict[str, Any]:
        names = "reward", "agent_id", "group_id", "group_reward"
        fields = {name: getattr(self, name)[row] for name in names}
        return {"obs": [sensor[row] for sensor in self.obs], **fields}


class DecisionSteps(_Steps[DecisionStep]):
    """The agents of one behavior that request a decision in this step.

    Each attribute has a row for each agent. `steps[agent_id]` gives one agent's `DecisionStep`.

    Attributes:
        obs: An array for each sensor.
        reward: The reward since the agent's last report, without the group reward.
        agent_id: The id of the agent.
        action_mask: An array for each branch, true where a choice is **forbidden**. It is None if
            there are no branches or no agents.
        group_id: The id of the agent's group, or 0 if it has none.
        group_reward: The group reward since the agent's last report.
    """

    def __init__(
        self,
        obs: list[NDArray[np.float32]],
        reward: NDArray[Any],
        agent_id: NDArray[Any],
        action_mask: list[NDArray[np.bool_]] | None,
        group_id: NDArray[Any],
        group_reward: NDArray[Any],
    ) -> None:
        self.obs, self.reward, self.agent_id = obs, reward, agent_id
        self.action_mask, self.group_id, self.group_reward = action_mask, group_id, group_reward

    def __getitem__(self, agent_id: int) -> DecisionStep:
        row = self.agent_id_to_index[agent_id]
        masks = None if self.action_mask is None else [branch[row] for branch in self.action_mask]
        return DecisionStep(action_mask=masks, **self._shared_fields(row))

    @staticmethod
    def empty(spec: BehaviorSpec) -> "DecisionSteps":
        """Return steps with no agent."""
        return DecisionSteps(action_mask=None, **_no_rows(spec))


class TerminalSteps(_Steps[TerminalStep]):
    """The agents of one behavior whose episode ended in this step.

    The attributes are those of `DecisionSteps`, with `interrupted` instead of `action_mask`.
    `steps[agent_id]` gives one agent's `TerminalStep`.

    Attributes:
        interrupted: Whether a step limit or `EpisodeInterrupted()` ended the episode.
    """

    def __init__(
        self,
        obs: list[NDArray[np.float32]],
        reward: NDArray[Any],
        interrupted: NDArray[Any],
        agent_id: NDArray[Any],
        group_id: NDArray[Any],
        group_reward: NDArray[Any],
    ) -> None:
        self.obs, self.reward, self.agent_id = obs, reward, agent_id
        self.interrupted, self.group_id, self.group_reward = interrupted, group_id, group_reward

    def __getitem__(self, agent_id: int) -> TerminalStep:
        row = self.agent_id_to_index[agent_id]
        return TerminalStep(interrupted=self.interrupted[row], **self._shared_fields(row))

    @staticmethod
    def empty(spec: BehaviorSpec) -> "TerminalSteps":
        """Return steps with no agent."""
        return TerminalSteps(interrupted=np.zeros(0, np.bool_), **_no_rows(spec))


def _no_rows(spec: BehaviorSpec) -> dict[str, Any]:
    return {
        "obs": [np.zeros((0, *sensor.shape), np.float32) for sensor in spec.observation_specs],
        **{name: np.zeros(0, np.float32) for name in ("reward", "group_reward")},
        **{name: np.zeros(0, np.int32) for name in ("agent_id", "group_id")},
    }

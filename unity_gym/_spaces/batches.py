"""The batches that policies and learners get: plain data, which another process can use too."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._spaces.behaviors import BehaviorSpaces


def _unknown() -> NDArray[np.int64]:
    return np.zeros(0, np.int64)


@dataclass(eq=False)
class PolicyBatch:
    """The input of a policy: the agents of one behavior that request a decision.

    The policy returns their actions, in the form that a vector env takes. The spaces are those that
    the env would have for that behavior, with the same flatten options. `len(batch)` is the number
    of agents, n. A batch is plain data: you can edit it, pickle it and send it to another process.

    Attributes:
        observations: The observations, in the form that a vector env returns.
        masks: (n, choices) True where a discrete choice is allowed, as in `action_masks()`.
        slots: (n,) A number for each agent that does not change, and is unique across players.
        episode_starts: (n,) True at an episode's first decision, for policies with memory.
        players: (n,) The index of each agent's player. Zeros by default.
        teams: (n,) Each agent's team. Zeros by default.
        groups: (n,) Each agent's multi-agent group, or 0 for none. It is unique across players.
            Zeros by default.
        spaces: How the env converts this behavior's sensors and actions, for the policies of
            unity_gym. It is None in a batch that you make.
    """

    observations: Any
    masks: NDArray[np.bool_]
    slots: NDArray[np.int64]
    episode_starts: NDArray[np.bool_]
    players: NDArray[np.int64] = field(default_factory=_unknown, kw_only=True)
    teams: NDArray[np.int64] = field(default_factory=_unknown, kw_only=True)
    groups: NDArray[np.int64] = field(default_factory=_unknown, kw_only=True)
    spaces: BehaviorSpaces | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        for name in ("players", "teams", "groups"):
            if not len(getattr(self, name)):
                setattr(self, name, np.zeros(np.size(self.slots), np.int64))

    def __len__(self) -> int:
        return len(self.slots)


@dataclass(frozen=True, eq=False)
class EpisodeEnds:
    """The agents of one behavior whose episodes have ended, with a row for each.

    Attributes:
        slots: (n,) Each agent's slot, as in `PolicyBatch`.
        players: (n,) The index of its player.
        teams: (n,) Its team.
        groups: (n,) Its multi-agent group, or 0 for none.
        observations: The final observations, in the form that a vector env returns.
        rewards: (n,) All that each agent earned since its last decision, with its group's reward.
        group_rewards: (n,) The part of `rewards` that the group earned.
        terminated: (n,) True where the game ended the episode.
        truncated: (n,) True where a step limit, an interruption or a restart ended it.
        restarted: (n,) True where the player crashed or stopped answering, and was replaced. The
            result of the agent's last action is then unknown. The reward is 0, and the observation
            is that of its last decision.
    """

    slots: NDArray[np.int64]
    players: NDArray[np.int64]
    teams: NDArray[np.int64]
    groups: NDArray[np.int64]
    observations: Any
    rewards: NDArray[np.float64]
    group_rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    restarted: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.slots)


@dataclass(eq=False)
class AgentBatch(PolicyBatch):
    """One behavior's part of `UnityAsyncEnv.recv`: a `PolicyBatch` with rewards and episode ends.

    It has a row for each agent that requests a decision, sorted by player and then in Unity's
    order. It may have no rows. A slot that is in both `ended.slots` and `slots` has ended one
    episode and is starting the next.

    Attributes:
        rewards: (n,) All that each agent earned since its last decision, with its group's reward.
            It is 0 at an episode's first decision.
        group_rewards: (n,) The part of `rewards` that the group earned.
        ended: The agents whose episodes have ended.
        reported_group_rewards: (n,) The group's reward as Unity sent it with this decision. Unlike
            `group_rewards`, it is also there at an episode's first decision.
    """

    rewards: NDArray[np.float64]
    group_rewards: NDArray[np.float64]
    ended: EpisodeEnds
    reported_group_rewards: NDArray[np.float64] = field(
        default_factory=lambda: np.zeros(0), kw_only=True
    )


class SensorPolicy:
    """Marks a policy that reads Unity's sensors, and so must not get a wrapper's observations."""


def unique_slots(slots: Any, owners: Any, players: int) -> Any:
    """Return slots that differ between `players`, from each player's own and its index."""
    return slots * players + owners if players > 1 else slots


def unique_groups(groups: Any, owners: Any, players: int) -> Any:
    """Return the same for Unity's group ids, where 0 stays 0."""
    return (groups * np.int64(players) + owners) * (groups != 0) if players > 1 else groups

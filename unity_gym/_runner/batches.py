"""Decisions and episode ends as the batches of arrays that the caller gets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd
from unity_gym._spaces import BehaviorSpaces
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions, Observations, joined_rows

_Batch = TypeVar("_Batch", bound="PolicyBatch")


class RawDecisions(NamedTuple):
    """Decisions as Unity sent them, each with its player, and the spaces that they are shown in."""

    parts: Sequence[tuple[int, DecisionBatch]]
    spaces: BehaviorSpaces

    def as_batch(self, kind: type[_Batch], players: int, **more: Any) -> _Batch:
        """Return them in new arrays. `players` is the env's number, and `more` the other fields."""
        slots, starts, owners, teams, groups = map(
            joined_rows, zip(*[_identities(*part, players) for part in self.parts], strict=True)
        )
        shown = kind(
            self.spaces.observations.batch(self.observations(), len(slots)),
            self.spaces.actions.flat_masks(joined_rows([batch.masks for _, batch in self.parts])),
            slots,
            starts,
            players=owners,
            teams=teams,
            groups=groups,
            **more,
        )
        object.__setattr__(shown, "_raw", self)
        return shown

    def observations(self) -> tuple[NDArray[Any], ...]:
        """Return a new array for each sensor."""
        sensors = zip(*[batch.observations for _, batch in self.parts], strict=True)
        return tuple(map(np.concatenate, sensors))

    def masks(self) -> NDArray[np.bool_]:
        """Return a new array with Unity's branches side by side."""
        return np.concatenate([batch.masks for _, batch in self.parts])

    def split(self, actions: Actions) -> list[Actions]:
        """Return the actions of each of `parts`, from those of all rows."""
        if len(self.parts) == 1:
            return [actions]
        ends = np.cumsum([len(batch.slots) for _, batch in self.parts]).tolist()
        return [actions.take(slice(*rows)) for rows in zip([0, *ends], ends, strict=False)]


def _identities(player: int, batch: DecisionBatch, players: int) -> tuple[NDArray[Any], ...]:
    """Return new arrays of a batch's slots, episode starts, players, teams and groups."""
    size = len(batch.slots)
    starts, owners, teams = (
        np.zeros(size, np.bool_),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    if batch.starts:
        starts[batch.starts] = True
    owners.fill(player)
    teams.fill(batch.behavior.team)
    slots = unique_slots(np.array(batch.slots, np.int64), player, players)
    return (
        slots,
        starts,
        owners,
        teams,
        unique_groups(batch.groups.astype(np.int64), player, players),
    )


def _unknown() -> NDArray[np.int64]:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class PolicyBatch:
    """The input of a policy: the agents of one behavior that request a decision.

    The policy returns their actions, in the form that a vector env takes. The spaces are those that
    the env would have for that behavior, with the same flatten options. `len(batch)` is the number
    of agents, n.

    Attributes:
        observations: The observations, in the form that a vector env returns.
        masks: (n, choices) True where a discrete choice is allowed, as in `action_masks()`.
        slots: (n,) A number for each agent that does not change, and is unique across players.
        episode_starts: (n,) True at an episode's first decision, for policies with memory.
        players: (n,) The index of each agent's player. Zeros by default.
        teams: (n,) Each agent's team. Zeros by default.
        groups: (n,) Each agent's multi-agent group, or 0 for none. It is unique across players.
            Zeros by default.
    """

    observations: Any
    masks: NDArray[np.bool_]
    slots: NDArray[np.int64]
    episode_starts: NDArray[np.bool_]
    players: NDArray[np.int64] = field(default_factory=_unknown, kw_only=True)
    teams: NDArray[np.int64] = field(default_factory=_unknown, kw_only=True)
    groups: NDArray[np.int64] = field(default_factory=_unknown, kw_only=True)
    # `dataclasses.replace` leaves this out, so that a changed batch is read from its own fields.
    _raw: RawDecisions | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("players", "teams", "groups"):
            if not len(getattr(self, name, ())):
                object.__setattr__(self, name, np.zeros(np.size(self.slots), np.int64))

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
    _raw: Sequence[EpisodeEnd] = field(default=(), init=False, repr=False)

    def __len__(self) -> int:
        return len(self.slots)


@dataclass(frozen=True, eq=False)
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
    """

    rewards: NDArray[np.float64]
    group_rewards: NDArray[np.float64]
    ended: EpisodeEnds


def episode_ends(
    ends: Sequence[tuple[int, EpisodeEnd]], spaces: BehaviorSpaces, players: int
) -> EpisodeEnds:
    """Return a batch of `ends`, each of which comes with its player's index."""
    raw = [end for _, end in ends]

    def column(name: str, dtype: type) -> NDArray[Any]:
        return np.fromiter(map(attrgetter(name), raw), dtype, len(raw))

    owners = np.array([player for player, _ in ends], np.int64)
    truncated = column("truncated", bool)
    shown = EpisodeEnds(
        unique_slots(column("slot", np.int64), owners, players),
        owners,
        column("behavior.team", np.int64),
        unique_groups(column("group", np.int64), owners, players),
        spaces.observations.batch(_stacked(raw, spaces.behavior), len(ends)),
        column("reward", np.float64),
        column("group_reward", np.float64),
        ~truncated,
        truncated,
        column("restarted", bool),
    )
    object.__setattr__(shown, "_raw", raw)
    return shown


def final_observations(ends: EpisodeEnds, behavior: BehaviorSpec) -> Observations:
    """Return a new array for each sensor, as Unity sent them."""
    return _stacked(ends._raw, behavior)


def _stacked(ends: Sequence[EpisodeEnd], behavior: BehaviorSpec) -> Observations:
    return tuple(
        np.array([end.observation[place] for end in ends], s.dtype).reshape(len(ends), *s.shape)
        for place, s in enumerate(behavior.sensors)
    )


def raw_decisions(batch: object) -> RawDecisions | None:
    """Return what an env made a batch of, or None for one that the caller made or changed."""
    return batch._raw if isinstance(batch, PolicyBatch) else None


def unique_slots(slots: Any, owners: Any, players: int) -> Any:
    """Return slots that differ between `players`, from each player's own and its index."""
    return slots * players + owners if players > 1 else slots


def unique_groups(groups: Any, owners: Any, players: int) -> Any:
    """Return the same for Unity's group ids, where 0 stays 0."""
    return (groups * np.int64(players) + owners) * (groups != 0) if players > 1 else groups

"""Decisions and episode ends as the batches of arrays that the caller gets."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd
from unity_gym._spaces import BehaviorSpaces, ObservationFormat
from unity_gym._spaces.batches import AgentBatch as AgentBatch
from unity_gym._spaces.batches import EpisodeEnds
from unity_gym._spaces.batches import PolicyBatch as PolicyBatch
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
            spaces=self.spaces,
            **more,
        )
        shown._raw = self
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


def episode_ends(
    ends: Sequence[tuple[int, EpisodeEnd]], spaces: BehaviorSpaces, players: int
) -> EpisodeEnds:
    """Return a batch of `ends`, each of which comes with its player's index."""
    raw = [end for _, end in ends]

    def column(name: str, dtype: type) -> NDArray[Any]:
        return np.fromiter(map(attrgetter(name), raw), dtype, len(raw))

    owners = np.array([player for player, _ in ends], np.int64)
    truncated = column("truncated", bool)
    return EpisodeEnds(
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


def final_observations(ends: EpisodeEnds, behavior: BehaviorSpec) -> Observations:
    """Return a new array for each sensor, as Unity sent them."""
    is_flat = isinstance(ends.observations, np.ndarray) and ends.observations.dtype == np.float32
    shown = ObservationFormat(behavior.sensors, flatten=is_flat)
    return tuple(map(np.array, shown.sensor_values(ends.observations)))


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

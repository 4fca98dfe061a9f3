"""Decisions and episode ends as the batches of arrays that the caller gets."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd
from unity_gym._spaces import BehaviorSpaces
from unity_gym._spaces.batches import EpisodeEnds, unique_groups, unique_slots
from unity_gym._spaces.batches import PolicyBatch as PolicyBatch
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions, Observations, joined_rows

_Batch = TypeVar("_Batch", bound=PolicyBatch)


class RawDecisions(NamedTuple):
    """Decisions as Unity sent them, each with its player, and the spaces that they are shown in."""

    parts: Sequence[tuple[int, DecisionBatch]]
    spaces: BehaviorSpaces

    def as_batch(self, kind: type[_Batch], players: int, **more: Any) -> _Batch:
        """Return them in new arrays. `players` is the env's number, and `more` the other fields."""
        slots, starts, owners, teams, groups = map(
            joined_rows, zip(*[_identities(*part, players) for part in self.parts], strict=True)
        )
        sensors = zip(*[batch.observations for _, batch in self.parts], strict=True)
        return kind(
            self.spaces.observations.batch(tuple(map(np.concatenate, sensors)), len(slots)),
            self.spaces.actions.flat_masks(joined_rows([batch.masks for _, batch in self.parts])),
            slots,
            starts,
            players=owners,
            teams=teams,
            groups=groups,
            spaces=self.spaces,
            **more,
        )

    def split(self, actions: Actions) -> list[Actions]:
        """Return the actions of each of `parts`, from those of all rows."""
        if len(self.parts) == 1:
            return [actions]
        ends = np.cumsum([len(batch.slots) for _, batch in self.parts]).tolist()
        return [actions.take(slice(*rows)) for rows in zip([0, *ends], ends, strict=False)]


def _identities(player: int, batch: DecisionBatch, players: int) -> tuple[NDArray[Any], ...]:
    """Return new arrays of a batch's slots, episode starts, players, teams and groups."""
    size = len(batch.slots)
    starts = np.zeros(size, np.bool_)
    starts[batch.starts] = True
    owners, teams = np.full(size, player, np.int64), np.full(size, batch.behavior.team, np.int64)
    slots = unique_slots(np.array(batch.slots, np.int64), player, players)
    groups = unique_groups(batch.groups.astype(np.int64), player, players)
    return slots, starts, owners, teams, groups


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


def _stacked(ends: Sequence[EpisodeEnd], behavior: BehaviorSpec) -> Observations:
    return tuple(
        np.array([end.observation[place] for end in ends], s.dtype).reshape(len(ends), *s.shape)
        for place, s in enumerate(behavior.sensors)
    )

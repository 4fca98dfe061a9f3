"""What a player sends and receives. It has the same form for every version of the protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import BehaviorSpec

Observations: TypeAlias = tuple[NDArray[Any], ...]  # an array for each sensor
Index: TypeAlias = slice | list[int] | NDArray[Any]  # picks rows of an array
ALL_ROWS = slice(None)  # test for it with `is`: no other slice means all rows


class DisconnectedError(ConnectionAbortedError):
    """The player closed the connection. Any other `ConnectionError` is from the caller's code."""


@dataclass(eq=False, slots=True)
class Records:
    """One behavior's reports in a tick: a row for each, in Unity's order.

    A row is a decision request or, where `done` is true, an episode end. One id can have a row of
    each kind, in either order.

    Attributes:
        behavior: The behavior that these agents have.
        ids: (n,) Unity's agent ids. An agent that is enabled again has a new one.
        observations: An array of shape (n, *sensor.shape) for each of `behavior.sensors`.
        rewards: (n,) What each agent earned by itself since its previous report.
        group_rewards: (n,) What its group earned in that time.
        group_ids: (n,) Its group, or 0 for none.
        done: (n,) True where the episode ended.
        truncated: (n,) True where a step limit or an interruption ended it.
        masks: (n, sum of the branches) True where a choice is allowed.
        extras: What only builds up to API-11 send, with a row for each record: `"text"`,
            `"previous_text"`, `"previous_actions"` and `"memories"`.
    """

    behavior: BehaviorSpec
    ids: NDArray[np.int32]
    observations: Observations
    rewards: NDArray[np.float64]
    group_rewards: NDArray[np.float64]
    group_ids: NDArray[np.int32]
    done: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    masks: NDArray[np.bool_]
    extras: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(eq=False, slots=True)
class Tick:
    """One message from the player, with the agents that request a decision or end an episode.

    Any number of agents may be in it, and the game time between two ticks can vary.

    Attributes:
        records: The reports, by behavior key. Behaviors with none are left out.
        behavior_keys: The keys of all behaviors that the player has registered so far.
        reports: The records of brains that Python does not control, which builds up to API-10 send.
        scene_done: Whether the whole scene's episode ended. Only builds up to API-9 send this.
    """

    records: dict[str, Records]
    behavior_keys: tuple[str, ...]
    reports: dict[str, Records] = field(default_factory=dict)
    scene_done: bool = False


@dataclass(eq=False, slots=True)
class Actions:
    """One behavior's actions for a tick: a row for each of its records that is not `done`.

    Attributes:
        continuous: (n, continuous actions) The value of each continuous action.
        discrete: (n, branches) The index chosen in each branch.
        extras: What only old builds take: `"text"` (n,), `"memories"` (n, any), `"values"` (n,).
    """

    continuous: NDArray[np.float32]
    discrete: NDArray[np.int32]
    extras: dict[str, NDArray[Any]] | None = None

    def take(self, rows: Index) -> "Actions":
        """Select some of the rows.

        Args:
            rows: A slice, a list of indices or a boolean mask.

        Returns:
            The actions of those rows.
        """
        extras = self.extras and {name: values[rows] for name, values in self.extras.items()}
        return Actions(self.continuous[rows], self.discrete[rows], extras)


def all_true(shape: int | tuple[int, ...]) -> NDArray[np.bool_]:
    """Return what `np.ones` does, several times faster for the few rows of a step."""
    flags = np.empty(shape, np.bool_)
    flags.fill(True)
    return flags


def joined_rows(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Return the rows of several arrays, one after another. A single array is not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def joined_actions(parts: Sequence[Actions]) -> Actions:
    """Return the rows of several `Actions`, one after another, without their extras."""
    continuous, discrete = zip(*[(part.continuous, part.discrete) for part in parts], strict=True)
    return Actions(np.concatenate(continuous), np.concatenate(discrete))

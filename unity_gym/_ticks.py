"""What passes between a player and us. It means the same in every generation."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import BehaviorSpec

Observations: TypeAlias = tuple[NDArray[Any], ...]  # an array for each sensor
Index: TypeAlias = slice | list[int] | NDArray[Any]  # picks rows of an array


@dataclass(eq=False, slots=True)
class Records:
    """One behavior's reports in a tick: a row for each, in Unity's order.

    A row either asks for an action or, where `done` is true, ends an episode. One id can have a
    row of each kind, in either order.

    Attributes:
        behavior: Whose reports these are.
        ids: (n,) Unity's agent ids. An agent that is enabled again has a new one.
        observations: An array of shape (n, *sensor.shape) for each of `behavior.sensors`.
        rewards: (n,) What each agent earned by itself since its previous report.
        group_rewards: (n,) What its group earned in that time.
        group_ids: (n,) Its group, or 0 for none.
        done: (n,) True where the episode ended.
        truncated: (n,) True where a step limit or an interruption ended it.
        masks: (n, sum of the branches) True where a choice is allowed.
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

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(eq=False, slots=True)
class Tick:
    """One message from the player. It is an event, not a slice of time: any agents may be in it.

    Attributes:
        records: The reports, by behavior key. Behaviors with none are left out.
        behavior_keys: Every key that the player has registered, with reports or without.
    """

    records: dict[str, Records]
    behavior_keys: tuple[str, ...]


@dataclass(eq=False, slots=True)
class Actions:
    """One behavior's answer to a tick: a row for each of its records that is not `done`.

    Attributes:
        continuous: (n, continuous actions)
        discrete: (n, branches) The index chosen in each branch.
    """

    continuous: NDArray[np.float32]
    discrete: NDArray[np.int32]

    def take(self, rows: Index) -> "Actions":
        """Return some of the rows."""
        return Actions(self.continuous[rows], self.discrete[rows])

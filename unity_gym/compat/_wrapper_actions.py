"""One agent's actions, as Unity's wrappers for Gym and PettingZoo take them."""

from typing import Any

import numpy as np

from unity_gym._spaces.numbers import as_numbers
from unity_gym.compat.mlagents_envs.base_env import ActionSpec, ActionTuple


def action_space_of(spec: ActionSpec, spaces: Any) -> Any:
    """Return the space, from the module `spaces` of Gym or of Gymnasium."""
    box = spaces.Box(-1, 1, (spec.continuous_size,), np.float32)
    if not (branches := list(spec.discrete_branches)):
        return box
    choices = spaces.MultiDiscrete(branches) if branches[1:] else spaces.Discrete(branches[0])
    return spaces.Tuple([box, choices]) if spec.continuous_size else choices


def as_row(spec: ActionSpec, action: Any) -> ActionTuple:
    """Return an action of that space as the low-level API takes it."""
    floats, choices = action if spec.continuous_size and spec.discrete_size else (action, action)
    return ActionTuple(
        as_numbers(floats, "actions").reshape(1, -1) if spec.continuous_size else None,
        as_numbers(choices, "actions").reshape(1, -1) if spec.discrete_size else None,
    )

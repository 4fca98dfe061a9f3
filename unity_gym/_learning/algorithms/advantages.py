"""Generalized advantage estimation (Schulman and others, 2016), for many trajectories at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def generalized_advantages(
    rewards: NDArray[Any],
    values: NDArray[Any],
    next_values: NDArray[Any],
    is_last: NDArray[np.bool_],
    gammas: NDArray[Any],
    lambd: float,
) -> NDArray[np.float32]:
    """Return (steps, heads). Adding `values` gives the λ-returns.

    Args:
        rewards: (steps, heads), trajectory after trajectory.
        next_values: Of the state after each step, and 0 where nothing follows.
        is_last: True for each trajectory's last step.
    """
    advantages = rewards + gammas * next_values.astype(np.float64) - values
    weights = gammas * lambd * ~is_last[:, None]
    # A scan that doubles its reach: each pass adds the sums that begin `reach` steps later.
    reach = 1
    while weights.any():
        advantages[:-reach] += weights[:-reach] * advantages[reach:]
        weights[:-reach] *= weights[reach:].copy()
        reach *= 2
    return advantages.astype(np.float32)  # type: ignore[no-any-return]


def standardized(advantages: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return them with a mean of 0 and a deviation of 1, over the whole buffer."""
    wide = advantages.astype(np.float64)
    return np.asarray((wide - wide.mean()) / (wide.std() + 1e-10), np.float32)

"""The spaces of several agents. Gymnasium's own batching would sort a Dict's keys."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space


def batched_space(space: spaces.Space[Any], rows: int) -> spaces.Space[Any]:
    """Return the space of a vector env's rows."""
    return _for_each_part(space, lambda part: batch_space(part, rows))


def stacked_space(space: spaces.Space[Any], members: int) -> spaces.Space[Any]:
    """Return the space of a group's members. Choices stay discrete, where a batch has a Box."""

    def stacked(part: spaces.Space[Any]) -> spaces.Space[Any]:
        if isinstance(part, spaces.MultiDiscrete):
            return spaces.MultiDiscrete(np.stack([part.nvec] * members))
        return batch_space(part, members)

    return _for_each_part(space, stacked)


def _for_each_part(
    space: spaces.Space[Any], convert: Callable[[spaces.Space[Any]], spaces.Space[Any]]
) -> spaces.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _for_each_part(part, convert)) for key, part in space.items()])
    return convert(space)

"""Observations in the forms that RLlib's stock networks take."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

Converter = Callable[[Any], Any]


def for_stock_encoders(space: Space[Any]) -> tuple[Space[Any], Converter]:
    """RLlib's encoders take one Box of floats: a vector, or an image."""
    if not _has_image(space):
        vector = spaces.Box(-np.inf, np.inf, (spaces.flatdim(space),), np.float32)
        return vector, lambda seen: np.asarray(spaces.flatten(space, seen), np.float32)
    if isinstance(space, spaces.Box):
        return spaces.Box(0, 1, space.shape, np.float32), lambda seen: seen / np.float32(255)
    return space, as_it_is


def as_it_is(observation: Any) -> Any:
    return observation


def _has_image(space: Space[Any]) -> bool:
    if isinstance(space, spaces.Dict):
        return any(map(_has_image, space.values()))
    return space.dtype == np.uint8

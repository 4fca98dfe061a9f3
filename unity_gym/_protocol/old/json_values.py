"""Takes values out of JSON by their type. NumPy alone would read null as NaN and "no" as true."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WORDS_FOR_FLOATS = ("NaN", "Infinity", "-Infinity")  # Unity's JSON library writes these as strings


def single(message: Mapping[str, Any], key: str, *kinds: type) -> Any:
    """Return the value under `key`, or raise `TypeError` unless it is of one of these kinds."""
    if type(value := message[key]) not in kinds:
        raise TypeError(f"{key!r} holds {value!r:.40} in place of {kinds[0].__name__}")
    return value


def listed(message: Mapping[str, Any], key: str, *kinds: type) -> list[Any]:
    """Return the list under `key`, or raise `TypeError` unless its items are of these kinds."""
    values: list[Any] = single(message, key, list)
    if not set(map(type, values)).issubset(kinds):
        for value in values:
            if not (float in kinds and value in _WORDS_FOR_FLOATS):
                single({key: value}, key, *kinds)
    return values


def floats(message: Mapping[str, Any], key: str) -> NDArray[np.float32]:
    """Return the numbers under `key`. Null is an empty list."""
    values = [] if message[key] is None else listed(message, key, float, int)
    with np.errstate(over="raise"):
        return np.array(values, np.float64).astype(np.float32)

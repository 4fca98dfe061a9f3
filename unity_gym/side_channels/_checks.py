"""Checks that a caller's value fits a type of the wire. `name` is what the error calls it."""

import math
import operator
import struct
from typing import Any

import numpy as np


def checked_int32(value: Any, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}.") from None
    if not -(2**31) <= number < 2**31:
        raise ValueError(f"{name} must fit a signed 32-bit integer, and {number} does not.")
    return number


def checked_float32(value: Any, name: str) -> float:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    try:
        if isinstance(value, str | bytes | bytearray):  # `float` would parse these.
            raise TypeError
        number = float(value)
        struct.pack("<f", number)
    except TypeError:
        raise TypeError(f"{name} must be a number, not {value!r}.") from None
    except OverflowError:
        raise ValueError(f"{name} must fit a 32-bit float, and {value!r} does not.") from None
    return number


def checked_finite(value: object, name: str) -> float:
    number = checked_float32(value, name)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}.")
    return number


def checked_ascii(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}.")
    if not value.isascii():
        raise ValueError(f"{name} must be ASCII, which is all that Unity reads, not {value!r}.")
    return value

"""Checks of a caller's arguments, with errors that name the argument."""

import math
import numbers
import operator
import struct
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from unity_gym._reporting import option_name

_T = TypeVar("_T")


def checked_choice(name: str, value: _T, *choices: object) -> _T:
    """Return `value`, or raise `ValueError` unless it is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def checked_integer(name: str, value: object, least: int, most: float = math.inf) -> int:
    """Return `value` as an `int`, or raise unless it is an integer within the bounds."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if not least <= int(value) <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{option_name(name)} must be {bounds}, not {value}.")
    return int(value)


def optional_integer(name: str, value: object, least: int, most: float = math.inf) -> int | None:
    """Return None for None, and otherwise what `checked_integer` does."""
    return None if value is None else checked_integer(name, value, least, most)


def optional_positive(name: str, value: object) -> float | None:
    """Return None for None, and otherwise `value` as a finite `float` above 0."""
    if value is None:
        return None
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number or None, not {value!r}.")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{option_name(name)} must be above 0, not {value}.")
    return float(value)


def listed(name: str, value: Any, kind: Any) -> list[Any] | None:
    """Return None for None, and otherwise one or several values of `kind` as a list."""
    if value is None:
        return None
    items = [value] if isinstance(value, kind) or not isinstance(value, Iterable) else list(value)
    if not items or not all(isinstance(item, kind) for item in items):
        raise ValueError(f"{name} must be a name, a list of names, or None for all, not {value!r}.")
    return items


def checked_int32(value: Any, name: str) -> int:
    """Return `value` as an `int`, or raise unless 32 bits hold it."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}.") from None
    if not -(2**31) <= number < 2**31:
        raise ValueError(f"{name} must fit a signed 32-bit integer, and {number} does not.")
    return number


def checked_float32(value: Any, name: str) -> float:
    """Return `value` as a `float`, or raise unless 32 bits hold it."""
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
    """Return `value` as `checked_float32` does, but refuse NaN and infinity too."""
    number = checked_float32(value, name)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}.")
    return number


def checked_ascii(value: object, name: str) -> str:
    """Return `value` if it is a string that Unity can read, or raise."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}.")
    if not value.isascii():
        raise ValueError(f"{name} must be ASCII, not {value!r}. Unity reads only ASCII strings.")
    return value

"""Checks of a caller's arguments, with errors that name the argument."""

import math
import numbers
from collections.abc import Iterable
from typing import Any, TypeVar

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

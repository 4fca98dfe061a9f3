"""Joins members of a space into a batch, and checks their shapes."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from unity_gym._envs.interface import row_of
from unity_gym._spaces.numbers import as_numbers


def stacked(space: Any, rows: list[Any]) -> Any:
    """Return members of a space as one batch. No number is rounded, so the env can check it."""
    if isinstance(space, Mapping):
        return {key: stacked(space[key], [row[key] for row in rows]) for key in space}
    return np.stack(rows)


def fits(space: Any, value: Any, *rows: int) -> bool:
    """Whether `value` has the shape of a member of `space`, or of `rows` of them."""
    if isinstance(space, Mapping):
        is_dict = isinstance(value, Mapping) and value.keys() == set(space)
        return is_dict and all(fits(space[key], value[key], *rows) for key in space)
    is_array = isinstance(value, np.ndarray | np.number | int)
    return is_array and np.shape(value) == (*rows, *space.shape)


def action_rows(space: Any, actions: Any, rows: int) -> list[Any]:
    """Return a policy's actions one by one, or raise `ValueError` if their shape is wrong."""
    batch = _as_arrays(actions)
    if not fits(space, batch, rows):
        raise ValueError(
            f"It must return an action for each of the batch's {rows} rows, as in "
            f"[action] * len(batch). That is {_shape_in_words(space, rows)} for {space}, but it "
            f"returned {_shape_in_words(batch)}: {reprlib.repr(actions)}."
        )
    return [row_of(batch, row) for row in range(rows)]


def _as_arrays(actions: Any) -> Any:
    if isinstance(actions, Mapping):
        return {key: _as_arrays(part) for key, part in actions.items()}
    first = actions[0] if isinstance(actions, list | tuple) and actions else None
    if isinstance(first, Mapping) and all(
        isinstance(row, Mapping) and row.keys() == first.keys() for row in actions
    ):
        return {key: _as_arrays([row[key] for row in actions]) for key in first}
    return as_numbers(actions, "actions")


def _shape_in_words(value: Any, *rows: int) -> str:
    if isinstance(value, Mapping):
        parts = [f"{key!r} of {_shape_in_words(value[key], *rows)}" for key in value]
        return f"a dict with {' and '.join(parts)}"
    return f"shape {(*rows, *value.shape)}"

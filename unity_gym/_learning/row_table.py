"""Rows of nested tuples of arrays, such as `Transitions`: selecting, joining and storing them."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

_Rows = TypeVar("_Rows")
_Item = TypeVar("_Item", bound=np.generic)


def map_arrays(function: Callable[..., Any], first: _Rows, *others: Any) -> _Rows:
    """Return the same nested tuples, with `function` of the arrays that have the same place."""
    if not isinstance(first, tuple):
        return function(first, *others)  # type: ignore[no-any-return]
    parts = [map_arrays(function, *each) for each in zip(first, *others, strict=True)]
    return tuple.__new__(type(first), parts)


def take_rows(rows: _Rows, index: Any) -> _Rows:
    """Return some of the rows."""
    if not isinstance(rows, tuple):
        return rows[index]  # type: ignore[index, no-any-return]
    parts = [take_rows(each, index) if isinstance(each, tuple) else each[index] for each in rows]
    return tuple.__new__(type(rows), parts)


def join_rows(parts: Sequence[_Rows]) -> _Rows:
    """Return the rows of all parts, one after another. A single part is not copied."""
    return map_arrays(lambda *arrays: np.concatenate(arrays), *parts) if parts[1:] else parts[0]


def cut_into_sequences(
    places: NDArray[np.int64], length: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return (sequences, length) row numbers, and which of those are not padding.

    Args:
        places: Each row's place in its trajectory, from 0. A trajectory's rows are together.
    """
    starts = np.flatnonzero(places % length == 0)
    ends = np.append(starts[1:], len(places))[:, None]
    positions = starts[:, None] + np.arange(length)
    return np.minimum(positions, ends - 1), positions < ends


def with_room(array: NDArray[_Item], rows: int, fill: Any = 0) -> NDArray[_Item]:
    """Return the array, or a longer copy of it if it has fewer than `rows` rows."""
    if rows <= len(array):
        return array
    # Memory that is asked for as zeros costs nothing until it is written.
    longer = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    if fill != 0:
        longer[len(array) :] = fill
    return longer


class RowTable(Generic[_Rows]):
    """Numbered rows. It takes its columns from the first rows that it stores, and grows by itself.

    Attributes:
        columns: All rows, also those that were never stored.
    """

    columns: _Rows

    def __init__(self, expected_rows: int = 0) -> None:
        self._expected_rows = expected_rows
        self._capacity = 0

    def __getitem__(self, index: Any) -> _Rows:
        return take_rows(self.columns, index)

    def __setitem__(self, index: Any, rows: _Rows) -> None:
        """Store a copy of `rows`. `index` is an array that is not empty, or a slice with an end."""
        needed = index.stop if isinstance(index, slice) else int(index.max()) + 1
        if needed > self._capacity:
            old = self.columns if self._capacity else take_rows(rows, slice(0))
            self._capacity = max(needed, self._expected_rows, self._capacity * 3 // 2)
            self.columns = map_arrays(lambda array: with_room(array, self._capacity), old)
        _store([self.columns], index, [rows])


def _store(columns: Sequence[Any], index: Any, rows: Sequence[Any]) -> None:
    for column, values in zip(columns, rows, strict=True):
        if isinstance(column, tuple):
            _store(column, index, values)
        else:
            column[index] = values

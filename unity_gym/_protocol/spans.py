"""Where the fields of a protobuf message lie in its bytes, and ways to take many at once."""

import struct
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Span: TypeAlias = tuple[int, int]  # start and end
Run: TypeAlias = tuple[int, int, int]  # of evenly spaced fields: first start, count and spacing
Picker: TypeAlias = Callable[[bytes | memoryview], tuple[Any, ...]]

_VARINT, _DELIMITED, _FIXED32 = 0, 2, 5


class IrregularError(Exception):
    """The message is valid, but not written as Unity writes it."""


def spans_at(data: bytes | memoryview, span: Span, *path: int, floats: bool = False) -> list[Span]:
    """Return the contents of the fields at this path of numbers, in a message that has parsed.

    The fields are messages or bytes, or with `floats`, single floats.
    """
    spans, kind = [span], _FIXED32 if floats else _DELIMITED
    for number in path:
        tag = number << 3 | kind
        spans = [inner for outer in spans for own, inner in _fields(data, *outer) if own == tag]
    return spans


def picker(spans: list[Span], floats: bool = False) -> Picker:
    """Return a function from a message to the bytes, or the float, in each of these spans."""
    layout, place = ["<"], 0
    for start, end in spans:
        layout += [f"{start - place}x", "f" if floats else f"{end - start}s"]
        place = end
    return struct.Struct("".join(layout)).unpack_from


def runs_of(starts: list[int]) -> list[Run]:
    """Return these places in order, as a few runs."""
    gaps = [after - before for before, after in pairwise(starts)]
    runs, row = [], 0
    # Each place goes with the gap before it, and the first with the second's.
    for gap, alike in groupby((gaps[:1] or [0]) + gaps):
        runs.append((starts[row], count := len(list(alike)), gap))
        row += count
    return runs


def gathered(data: bytes | memoryview, runs: list[Run], size: int) -> NDArray[np.uint8]:
    """Return a new array with a row of `size` bytes from each place, copied once."""
    views = [
        np.ndarray((count, size), np.uint8, data, start, (gap, 1)) for start, count, gap in runs
    ]
    return views[0].copy() if len(views) == 1 else np.concatenate(views)


def _fields(data: bytes | memoryview, place: int, end: int) -> Iterator[tuple[int, Span]]:
    while place < end:
        tag, place = varint_at(data, place)
        if tag & 7 == _VARINT:
            size = varint_at(data, place)[1] - place
        elif tag & 7 == _DELIMITED:
            size, place = varint_at(data, place)
        elif tag & 7 == _FIXED32:
            size = 4
        else:
            raise IrregularError
        yield tag, (place, place + size)
        place += size


def varint_at(data: bytes | memoryview, place: int) -> tuple[int, int]:
    """Return the varint at `place`, and where it ends."""
    value = shift = 0
    while data[place] & 0x80:
        value |= (data[place] & 0x7F) << shift
        place, shift = place + 1, shift + 7
    return value | data[place] << shift, place + 1

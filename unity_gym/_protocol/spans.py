"""Where the fields of a protobuf message lie in its bytes, which protobuf itself does not tell."""

from collections.abc import Iterator
from typing import TypeAlias

Span: TypeAlias = tuple[int, int]  # start and end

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


def _fields(data: bytes | memoryview, place: int, end: int) -> Iterator[tuple[int, Span]]:
    while place < end:
        tag, place = _varint(data, place)
        if tag & 7 == _VARINT:
            size = _varint(data, place)[1] - place
        elif tag & 7 == _DELIMITED:
            size, place = _varint(data, place)
        elif tag & 7 == _FIXED32:
            size = 4
        else:
            raise IrregularError
        yield tag, (place, place + size)
        place += size


def _varint(data: bytes | memoryview, place: int) -> tuple[int, int]:
    value = shift = 0
    while data[place] & 0x80:
        value |= (data[place] & 0x7F) << shift
        place, shift = place + 1, shift + 7
    return value | data[place] << shift, place + 1

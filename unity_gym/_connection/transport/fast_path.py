"""Recognizes in one check the four frames in which gRPC's C core sends nearly every call.

They are HEADERS, a WINDOW_UPDATE for the new stream, one DATA frame, and a WINDOW_UPDATE that gives
back the last reply's bytes. Going through them one by one is a fifth of the cost of an exchange.
"""

import struct

from unity_gym._connection.transport.http2_frames import (
    DATA,
    END_HEADERS,
    END_STREAM,
    HEADERS,
    WINDOW_UPDATE,
)

_HEADERS_HEAD = struct.Struct(">IBI")
_UP_TO_MESSAGE = struct.Struct(">IBII IBI BI")  # WINDOW_UPDATE, the head of DATA, gRPC's prefix.
_LAST_FRAME = struct.Struct(">9sI")

_WINDOW_UPDATE_WORD = 4 << 8 | WINDOW_UPDATE
_CONNECTION_UPDATE_HEAD = struct.pack(">IBI", _WINDOW_UPDATE_WORD, 0, 0)


def match_usual_call(data: memoryview) -> tuple[int, int, int, memoryview] | None:
    """Return the stream, its window increment, the connection's, and the message.

    Returns None unless `data` is exactly those four frames.
    """
    try:
        word, flags, stream = _HEADERS_HEAD.unpack_from(data)
        at = _HEADERS_HEAD.size + (word >> 8)
        middle = _UP_TO_MESSAGE.unpack_from(data, at)
        stream_increment, size = middle[3], middle[8]
        at += _UP_TO_MESSAGE.size
        last_head, connection_increment = _LAST_FRAME.unpack(data[at + size :])
    except struct.error:
        return None
    # fmt: off
    expected_middle = (
        _WINDOW_UPDATE_WORD, 0, stream, stream_increment,
        (5 + size) << 8 | DATA, END_STREAM, stream,
        False, size,
    )
    # fmt: on
    if (
        word & 0xFF == HEADERS
        and flags == END_HEADERS
        and middle == expected_middle
        and last_head == _CONNECTION_UPDATE_HEAD
    ):
        return stream, stream_increment, connection_increment, data[at : at + size]
    return None

"""The layout of HTTP/2 frames (RFC 9113, sections 4 and 6), and cutting a byte stream into them."""

import struct
from collections.abc import Iterator

from unity_gym.errors import ProtocolError

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS = range(5)
PUSH_PROMISE, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(5, 10)

END_STREAM = ACK = 0x1
END_HEADERS = 0x4
PADDED = 0x8
HAS_PRIORITY = 0x20

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
MAX_PAYLOAD = 2**24 - 1
MAX_UINT31 = 2**31 - 1

# The 24-bit length and the 8-bit kind share the first word.
_HEAD = struct.Struct(">IBI")
_HEAD_SIZE = _HEAD.size
_FIRST_BUFFER_BYTES = 256 * 1024

Frame = tuple[int, int, int, memoryview]  # kind, flags, stream, payload


def frame(kind: int, flags: int, stream: int, payload: bytes | memoryview = b"") -> bytes:
    """Return one frame as it goes on the wire."""
    return _HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


def unpadded(payload: memoryview) -> memoryview:
    """Return the content of a frame that has the PADDED flag."""
    if not payload or payload[0] >= len(payload):
        raise ProtocolError("The player sent an HTTP/2 frame that is shorter than its padding.")
    return payload[1 : len(payload) - payload[0]]


class FrameReader:
    """Cuts what a client sends into frames, which are views of one reused buffer."""

    def __init__(self) -> None:
        self._buffer = memoryview(bytearray(_FIRST_BUFFER_BYTES))
        self._start = self._end = 0  # The bytes that have come and are not yet a whole frame.
        self._preface_to_come = PREFACE

    def space(self) -> memoryview:
        """Return where the next bytes belong. Earlier frames are no longer valid."""
        if self._start == self._end:
            self._start = self._end = 0
            return self._buffer
        if self._end == len(self._buffer):
            self._make_room()
        return self._buffer[self._end :]

    def peek(self, count: int) -> memoryview:
        """Return the `count` bytes just written to `space()`, or none if they continue others.

        A caller that deals with all of them itself does not call `frames`.
        """
        return self._buffer[: 0 if self._end else count]

    def frames(self, count: int) -> Iterator[Frame]:
        """Yield the frames completed by the `count` bytes just written to `space()`."""
        end = self._end = self._end + count
        if self._preface_to_come:
            self._skip_preface()
        buffer, start = self._buffer, self._start
        while (body := start + _HEAD_SIZE) <= end:
            word, flags, stream = _HEAD.unpack_from(buffer, start)
            start = body + (word >> 8)
            if start > end:
                return
            self._start = start
            yield word & 0xFF, flags, stream & MAX_UINT31, buffer[body:start]

    def unfinished(self) -> Frame | None:
        """Return as much as has come of the next frame, if that includes its head."""
        body = self._start + _HEAD_SIZE
        if body > self._end:
            return None
        word, flags, stream = _HEAD.unpack_from(self._buffer, self._start)
        return word & 0xFF, flags, stream & MAX_UINT31, self._buffer[body : self._end]

    def _skip_preface(self) -> None:
        came = self._buffer[: min(self._end, len(self._preface_to_come))]
        if not self._preface_to_come.startswith(came):
            raise ProtocolError(f"The peer does not speak HTTP/2: it sent {bytes(came)!r}.")
        self._preface_to_come = self._preface_to_come[len(came) :]
        self._start = len(came)

    def _make_room(self) -> None:
        # Growth follows the bytes that really came, never the length that a frame claims.
        held = self._buffer[self._start :]
        size = len(self._buffer)
        if len(held) > size // 2 and size < _HEAD_SIZE + MAX_PAYLOAD:
            self._buffer = memoryview(bytearray(2 * size))
        self._buffer[: len(held)] = held
        self._start, self._end = 0, len(held)

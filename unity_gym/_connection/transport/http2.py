"""The server's side of unary gRPC calls over HTTP/2 (RFC 9113), without any I/O.

Unity makes one call at a time, so there is one stream to follow. Whatever the RFC calls a stream
error ends the whole connection here, which it permits: a player quits when a call fails.
"""

import struct
from collections.abc import Collection

import hpack

from unity_gym._connection.transport.fast_path import match_usual_call
from unity_gym._connection.transport.http2_frames import (
    ACK,
    CONTINUATION,
    DATA,
    END_HEADERS,
    END_STREAM,
    GOAWAY,
    HAS_PRIORITY,
    HEADERS,
    MAX_PAYLOAD,
    MAX_UINT31,
    PADDED,
    PING,
    PRIORITY,
    PUSH_PROMISE,
    RST_STREAM,
    SETTINGS,
    WINDOW_UPDATE,
    FrameReader,
    frame,
    unpadded,
)
from unity_gym._reporting import NO_FLAG, in_python
from unity_gym._ticks import DisconnectedError
from unity_gym.errors import ProtocolError

_WORD = struct.Struct(">I")
_SETTING = struct.Struct(">HI")
_PREFIX = struct.Struct(">BI")  # Of a gRPC message: whether it is compressed, and its length.

_HEADER_TABLE_SIZE, _ENABLE_PUSH, _MAX_STREAMS, _INITIAL_WINDOW, _MAX_FRAME_SIZE = range(1, 6)
_DEFAULT_WINDOW = 65_535
_DEFAULT_FRAME_SIZE = 16_384
_PROTOCOL_ERROR = 1

_MAX_HEADER_BYTES = 65_536
_MAX_UNREAD_ANSWERS = 10_000
_TOP_UP_BYTES = 2**30

# The largest windows and frames let a request of up to 16 MiB come in one piece, with no waiting.
_GREETING = frame(
    SETTINGS,
    0,
    0,
    _SETTING.pack(_MAX_STREAMS, 1)
    + _SETTING.pack(_INITIAL_WINDOW, MAX_UINT31)
    + _SETTING.pack(_MAX_FRAME_SIZE, MAX_PAYLOAD),
) + frame(WINDOW_UPDATE, 0, 0, _WORD.pack(MAX_UINT31 - _DEFAULT_WINDOW))

# HPACK blocks that leave the dynamic table alone, and so are the same in every reply.
_REPLY_HEADERS = b"\x88\x0f\x10\x10application/grpc"  # :status 200, content-type
_REPLY_TRAILERS = b"\x00\x0bgrpc-status\x010"
_SHRINK_TABLE_TO_ZERO = b"\x20"

# The life of a call.
_CLOSED, _RECEIVING, _HELD, _REPLYING = range(4)


class Http2Server:
    """One connection's protocol state; see `Framing` for how to drive it."""

    def __init__(self, paths: Collection[str], max_message_bytes: int) -> None:
        self.path = ""
        self.request: memoryview | None = None
        self.outgoing = bytearray()

        self._paths = paths
        self._max_message_bytes = max_message_bytes
        self._reader = FrameReader()
        self.space = self._reader.space
        self._required_kind: int | None = SETTINGS
        self._bytes_since_top_up = 0
        self._unread_answers = 0

        self._peer_initial_window = _DEFAULT_WINDOW
        self._peer_frame_size = _DEFAULT_FRAME_SIZE
        self._connection_window = _DEFAULT_WINDOW
        self._reply_headers = _REPLY_HEADERS

        self._state = _CLOSED
        self._stream = 0
        self._stream_window = 0
        self._header_block = bytearray()
        self._headers_end_request = False
        self._body = bytearray()
        self._unsent = memoryview(b"")

    def received(self, count: int) -> None:
        """Take in the `count` bytes just written to `space()`."""
        if self._state == _CLOSED and self.path and self._take_usual_call(count):
            return
        try:
            for kind, flags, stream, payload in self._reader.frames(count):
                if self._required_kind is not None:
                    self._check_required(kind, flags)
                if handle := _HANDLERS.get(kind):
                    handle(self, flags, stream, payload)
            if self._state == _RECEIVING:
                self._check_unfinished_frame()
            elif self._state == _REPLYING:
                self._send_what_fits()
        except ProtocolError as error:
            # The reason ends up in the player's log.
            reason = struct.pack(">II", self._stream, _PROTOCOL_ERROR) + str(error).encode()
            self.outgoing += frame(GOAWAY, 0, 0, reason)
            raise

    def reply(self, message: bytes) -> None:
        """Answer the open call, as far as the peer's windows allow for now."""
        if self._state != _HELD:
            raise RuntimeError("No call is waiting for a reply.")
        self._state = _REPLYING
        self.outgoing += frame(HEADERS, END_HEADERS, self._stream, self._reply_headers)
        self._reply_headers = _REPLY_HEADERS
        self._unsent = memoryview(_PREFIX.pack(False, len(message)) + message)
        self._send_what_fits()

    def _send_what_fits(self) -> None:
        while unsent := self._unsent:
            size = min(
                len(unsent), self._stream_window, self._connection_window, self._peer_frame_size
            )
            if size <= 0:
                return
            self.outgoing += frame(DATA, 0, self._stream, unsent[:size])
            self._unsent = unsent[size:]
            self._stream_window -= size
            self._connection_window -= size
        self.outgoing += frame(HEADERS, END_HEADERS | END_STREAM, self._stream, _REPLY_TRAILERS)
        self._state = _CLOSED

    def _check_required(self, kind: int, flags: int) -> None:
        if self._required_kind == CONTINUATION:
            if kind != CONTINUATION:
                raise _malformed(f"a frame of type {kind} in the middle of a header block")
        elif kind == SETTINGS and not flags & ACK:
            self._required_kind = None
            self.outgoing += _GREETING
        else:
            raise _malformed("a first frame that is not its SETTINGS")

    # Requests

    def _take_usual_call(self, count: int) -> bool:
        """Take a shortcut if nothing at all is special, and otherwise change nothing."""
        if not (call := match_usual_call(self._reader.peek(count))):
            return False
        stream, stream_increment, connection_increment, message = call
        stream_window = self._peer_initial_window + stream_increment
        connection_window = self._connection_window + connection_increment
        bytes_since_top_up = self._bytes_since_top_up + _PREFIX.size + len(message)
        if not (
            stream & 1
            and self._stream < stream <= MAX_UINT31
            and self._peer_initial_window < stream_window <= MAX_UINT31
            and self._connection_window < connection_window <= MAX_UINT31
            and bytes_since_top_up < _TOP_UP_BYTES
            and len(message) <= self._max_message_bytes
        ):
            return False
        self._state, self._stream, self.request = _HELD, stream, message
        self._stream_window, self._connection_window = stream_window, connection_window
        self._bytes_since_top_up = bytes_since_top_up
        return True

    def _on_headers(self, flags: int, stream: int, block: memoryview) -> None:
        if flags & PADDED:
            block = unpadded(block)
        if flags & HAS_PRIORITY:
            if len(block) < 5:
                raise _malformed("a HEADERS frame too short for its priority")
            block = block[5:]
        if self._state == _CLOSED and stream > self._stream and stream & 1:
            self._state = _RECEIVING
            self._stream = stream
            self._stream_window = self._peer_initial_window
        elif self._state != _CLOSED and stream != self._stream:
            raise _malformed(f"a call on stream {stream} while stream {self._stream} was open")
        elif not (self._state == _RECEIVING and flags & END_STREAM):  # Else these are trailers.
            raise _malformed(f"HEADERS that neither start nor end a request, on stream {stream}")
        self._headers_end_request = bool(flags & END_STREAM)
        self._on_header_fragment(flags, block)

    def _on_continuation(self, flags: int, stream: int, block: memoryview) -> None:
        if self._required_kind != CONTINUATION or stream != self._stream:
            raise _malformed(f"a CONTINUATION of no header block, on stream {stream}")
        self._on_header_fragment(flags, block)

    def _on_header_fragment(self, flags: int, block: memoryview) -> None:
        # A player only ever calls one method, so later headers have nothing to tell.
        if not self.path:
            self._header_block += block
            if len(self._header_block) > _MAX_HEADER_BYTES:
                raise _malformed(f"over {_MAX_HEADER_BYTES} bytes of headers")
        if not flags & END_HEADERS:
            self._required_kind = CONTINUATION
            return
        self._required_kind = None
        if not self.path:
            self.path = self._read_path()
        if self._headers_end_request:
            self._end_request(memoryview(self._body))

    def _read_path(self) -> str:
        try:
            headers = hpack.Decoder(_MAX_HEADER_BYTES).decode(bytes(self._header_block), raw=True)
        except hpack.HPACKError as error:
            raise _malformed("headers that are not valid HPACK") from error
        paths = (value for name, value in headers if name == b":path")
        path = next(paths, b"").decode(errors="replace")
        if path not in self._paths:
            raise ProtocolError(f"The peer called {path[:200]!r}, not an ML-Agents method.")
        return path

    def _on_data(self, flags: int, stream: int, data: memoryview) -> None:
        if stream != self._stream or self._state != _RECEIVING:
            raise _malformed(f"DATA outside a request, on stream {stream}")
        self._bytes_since_top_up += len(data)
        if self._bytes_since_top_up >= _TOP_UP_BYTES:
            self.outgoing += frame(WINDOW_UPDATE, 0, 0, _WORD.pack(self._bytes_since_top_up))
            self._bytes_since_top_up = 0
        if flags & PADDED:
            data = unpadded(data)
        if flags & END_STREAM and not self._body:
            self._end_request(data)
            return
        self._body += data
        if flags & END_STREAM:
            self._end_request(memoryview(self._body))
        else:
            self._check_start_of_body(self._body)

    def _check_unfinished_frame(self) -> None:
        """Refuse a message by its prefix, without waiting for the rest of a large frame."""
        if self._body or not (unfinished := self._reader.unfinished()):
            return
        kind, flags, _, data = unfinished
        if kind == DATA and data:
            if flags & PADDED:  # The last bytes that have come may be padding already.
                data = data[1 : max(1, len(data) - data[0])]
            self._check_start_of_body(data)

    def _check_start_of_body(self, body: bytearray | memoryview) -> None:
        if len(body) >= _PREFIX.size and len(body) > _PREFIX.size + self._declared_size(body):
            raise _malformed("more bytes than the gRPC prefix of its message declares")

    def _end_request(self, body: memoryview) -> None:
        if len(body) < _PREFIX.size:
            raise _malformed("a call without a message")
        message, size = body[_PREFIX.size :], self._declared_size(body)
        if len(message) != size:
            raise _malformed(f"a message of {len(message)} bytes whose prefix declares {size}")
        self.request = message
        self._state = _HELD
        if self._body:
            self._body = bytearray()

    def _declared_size(self, body: bytearray | memoryview) -> int:
        compressed, size = _PREFIX.unpack_from(body)
        if compressed:
            raise _malformed("a compressed gRPC message, which ML-Agents never does")
        if size > self._max_message_bytes:
            advice = in_python("If that is intended, raise `max_message_bytes`.", NO_FLAG)
            raise ProtocolError(
                f"The player's message has {size:,} bytes, over the limit of "
                f"{self._max_message_bytes:,}. {advice}"
            )
        return int(size)

    # Control frames

    def _on_window_update(self, flags: int, stream: int, payload: memoryview) -> None:
        if len(payload) != _WORD.size or stream > self._stream:
            raise _invalid_frame("WINDOW_UPDATE", stream, payload)
        increment = _WORD.unpack(payload)[0] & MAX_UINT31
        if stream == 0:
            window = self._connection_window = self._connection_window + increment
        elif stream == self._stream and self._state != _CLOSED:
            window = self._stream_window = self._stream_window + increment
        else:
            return  # The peer sent it before our reply had arrived.
        if increment == 0 or window > MAX_UINT31:
            raise _malformed(f"a WINDOW_UPDATE of {increment}, for a window of {window}")

    def _on_settings(self, flags: int, stream: int, payload: memoryview) -> None:
        if stream or len(payload) % _SETTING.size or (flags & ACK and payload):
            raise _invalid_frame("SETTINGS", stream, payload)
        if not flags & ACK:
            for setting, value in _SETTING.iter_unpack(payload):
                self._apply(setting, value)
            self._answer(frame(SETTINGS, ACK, 0))

    def _apply(self, setting: int, value: int) -> None:
        if setting == _INITIAL_WINDOW:
            self._stream_window += value - self._peer_initial_window
            self._peer_initial_window = value
            if value > MAX_UINT31 or (self._state != _CLOSED and self._stream_window > MAX_UINT31):
                raise _malformed(f"an initial window of {value}, which is too large")
        elif setting == _MAX_FRAME_SIZE:
            if not _DEFAULT_FRAME_SIZE <= value <= MAX_PAYLOAD:
                raise _malformed(f"a maximum frame size of {value}, which is out of range")
            self._peer_frame_size = value
        elif setting == _HEADER_TABLE_SIZE:
            # A smaller table must be confirmed, even by an encoder that never uses it.
            self._reply_headers = _SHRINK_TABLE_TO_ZERO + _REPLY_HEADERS
        elif setting == _ENABLE_PUSH and value > 1:
            raise _malformed(f"{value} for the setting ENABLE_PUSH")

    def _on_ping(self, flags: int, stream: int, payload: memoryview) -> None:
        if stream or len(payload) != 8:
            raise _invalid_frame("PING", stream, payload)
        if not flags & ACK:
            self._answer(frame(PING, ACK, 0, payload))

    def _answer(self, answer: bytes) -> None:
        self._unread_answers = self._unread_answers + 1 if self.outgoing else 1
        if self._unread_answers > _MAX_UNREAD_ANSWERS:
            raise _malformed("a flood of PING or SETTINGS frames without reading the answers")
        self.outgoing += answer

    def _on_rst_stream(self, flags: int, stream: int, payload: memoryview) -> None:
        if len(payload) != _WORD.size or not 0 < stream <= self._stream:
            raise _invalid_frame("RST_STREAM", stream, payload)
        if stream == self._stream and self._state != _CLOSED:
            (code,) = _WORD.unpack(payload)
            raise DisconnectedError(f"The player cancelled its call (HTTP/2 error {code}).")

    def _on_goaway(self, flags: int, stream: int, payload: memoryview) -> None:
        if stream or len(payload) < 8:
            raise _invalid_frame("GOAWAY", stream, payload)
        (code,) = _WORD.unpack(payload[4:8])
        reason = f": {bytes(payload[8:208])!r}" if len(payload) > 8 else ""
        raise DisconnectedError(f"The player went away (HTTP/2 error {code}{reason}).")

    def _on_priority(self, flags: int, stream: int, payload: memoryview) -> None:
        if not stream or len(payload) != 5:
            raise _invalid_frame("PRIORITY", stream, payload)

    def _on_push_promise(self, flags: int, stream: int, payload: memoryview) -> None:
        raise _malformed("a PUSH_PROMISE, which only servers may send")


# Frames of any other kind are extensions, and must be ignored.
_HANDLERS = {
    DATA: Http2Server._on_data,
    HEADERS: Http2Server._on_headers,
    PRIORITY: Http2Server._on_priority,
    RST_STREAM: Http2Server._on_rst_stream,
    SETTINGS: Http2Server._on_settings,
    PUSH_PROMISE: Http2Server._on_push_promise,
    PING: Http2Server._on_ping,
    GOAWAY: Http2Server._on_goaway,
    WINDOW_UPDATE: Http2Server._on_window_update,
    CONTINUATION: Http2Server._on_continuation,
}


def _malformed(what: str) -> ProtocolError:
    return ProtocolError(f"The player sent {what}.")


def _invalid_frame(kind: str, stream: int, payload: memoryview) -> ProtocolError:
    return _malformed(f"an invalid {kind} frame: {len(payload)} bytes on stream {stream}")

"""A client's frames, built without the server's own code."""

import struct

import hpack
from hyperframe.frame import DataFrame, Frame, HeadersFrame

from unity_gym._connection.transport.http2 import Http2Server

PATH = "/communicator_objects.UnityToExternalProto/Exchange"
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def request_headers(path=PATH):
    return [(":method", "POST"), (":scheme", "http"), (":path", path), (":authority", "localhost")]


def header_block(path=PATH):
    return hpack.Encoder().encode(request_headers(path))


def prefixed(message):
    return struct.pack(">BI", 0, len(message)) + message


def raw(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def settings(values=None):
    return raw(4, 0, 0, b"".join(struct.pack(">HI", *pair) for pair in (values or {}).items()))


def opening(values=None):
    return PREFACE + settings(values)


def headers(stream, path=PATH):
    return HeadersFrame(stream, header_block(path), flags=["END_HEADERS"]).serialize()


def data(stream, body, end=True):
    return DataFrame(stream, body, flags=["END_STREAM"] if end else []).serialize()


def window_update(stream, increment):
    return raw(8, 0, stream, struct.pack(">I", increment))


def call(stream, message, path=PATH):
    return headers(stream, path) + data(stream, prefixed(message))


def parse(sent):
    frames, rest = [], memoryview(bytes(sent))
    while rest:
        frame, length = Frame.parse_frame_header(rest[:9])
        frame.parse_body(rest[9 : 9 + length])
        frames.append(frame)
        rest = rest[9 + length :]
    return frames


class Served:
    """An `Http2Server` without a socket."""

    def __init__(self, max_message_bytes=2**28):
        self.server = Http2Server([PATH], max_message_bytes)

    def feed(self, *reads):
        """Return the request that these reads complete, if any."""
        request = None
        for read in reads:
            rest = memoryview(read)
            while rest:
                space = self.server.space()
                count = min(len(space), len(rest))
                space[:count], rest = rest[:count], rest[count:]
                self.server.received(count)
                if self.server.request is not None:
                    request, self.server.request = bytes(self.server.request), None
        return request

    def drain(self):
        sent = bytes(self.server.outgoing)
        self.server.outgoing.clear()
        return sent


def after_one_call(values=None, **options):
    """Return a server that has answered stream 1 with an empty message, as far as it could."""
    served = Served(**options)
    served.feed(opening(values) + call(1, b""))
    served.server.reply(b"")
    served.drain()
    return served

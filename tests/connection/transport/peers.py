"""Both ends of a real socket, for tests."""

import socket
import time

import h2.connection
import h2.events

from tests.connection.transport.wire import PATH, prefixed, request_headers
from unity_gym._connection.transport import Listener, SocketSelector


def listen(host=None, port=None, max_message_bytes=2**28):
    return Listener(host, port, paths=[PATH], max_message_bytes=max_message_bytes)


def dial(listener, first_bytes=b"", host="127.0.0.1"):
    peer = socket.create_connection((host, listener.port), timeout=10)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    peer.sendall(first_bytes)
    return peer


def accept(listener, seconds):
    """Serve the listener as the pool does, until a player has called or `seconds` are over."""
    deadline, selector = time.monotonic() + seconds, SocketSelector()
    while (left := deadline - time.monotonic()) > 0:
        if connection := listener.accept(selector.wait(listener.sockets(), left)):
            return connection
    return None


def wait(connection, seconds):
    """Wait until `read` has something to do, and say if it has."""
    return connection.has_request or bool(SocketSelector().wait(connection.sockets(), seconds))


def hang_up(connection):
    """Close as the pool does, giving the peer a moment to read the last reply."""
    deadline = time.monotonic() + 0.1
    while not connection.hang_up() and time.monotonic() < deadline:
        time.sleep(0.005)
    connection.close()


def next_request(connection):
    deadline = time.monotonic() + 10
    while wait(connection, deadline - time.monotonic()):
        if (request := connection.read()) is not None:
            return bytes(request)
    raise TimeoutError


def read_to_end(peer):
    return b"".join(iter(lambda: peer.recv(65_536), b""))


class H2Client:
    """A blocking client on h2, which raises at any breach of the protocol by the server."""

    def __init__(self, peer, settings=None):
        self.socket = peer
        self.h2 = h2.connection.H2Connection()
        self.h2.initiate_connection()
        if settings:
            self.h2.update_settings(settings)

    def call(self, message, padding=None):
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, request_headers())
        body = memoryview(prefixed(message))
        while body:
            room = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            if (room := room - 256) <= 0:
                self._events()
                continue
            self.h2.send_data(stream, bytes(body[:room]), len(body) <= room, padding)
            body = body[room:]
        return self._reply(stream)

    def _reply(self, stream):
        body, headers = bytearray(), []
        while True:
            for event in self._events():
                if isinstance(event, h2.events.DataReceived):
                    body += event.data
                    self.h2.acknowledge_received_data(event.flow_controlled_length, stream)
                elif isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
                    headers += event.headers
                elif isinstance(event, h2.events.StreamEnded):
                    assert headers == [
                        (b":status", b"200"),
                        (b"content-type", b"application/grpc"),
                        (b"grpc-status", b"0"),
                    ]
                    assert body == prefixed(body[5:])
                    return bytes(body[5:])

    def _events(self):
        self.socket.sendall(self.h2.data_to_send())
        received = self.socket.recv(2**20)
        assert received, "the server hung up"
        return self.h2.receive_data(received)

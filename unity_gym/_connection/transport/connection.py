"""A player's socket: requests in, replies out, and no call that blocks."""

import os
import selectors
import socket
from typing import Protocol

from unity_gym._reporting import raised_by_caller
from unity_gym._ticks import DisconnectedError

_DRAIN_BYTES = 2**20


class Framing(Protocol):
    """How one kind of player marks its messages in a byte stream. It does no I/O."""

    path: str
    """The method of the first call, or empty where there are no calls."""
    request: memoryview | None
    """A whole request, from when it has come until the connection takes it."""
    outgoing: bytearray
    """Bytes for the peer. The connection deletes those that it has sent."""

    def space(self) -> memoryview:
        """Return where the next bytes belong. This may overwrite the last request."""

    def received(self, count: int) -> None:
        """Take in the `count` bytes just written to `space()`."""

    def reply(self, message: bytes) -> None:
        """Answer the last request."""


class Connection:
    """Alternating requests and replies. After an error, only `close` is of any use."""

    def __init__(self, peer: socket.socket, framing: Framing) -> None:
        peer.setblocking(False)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._socket = peer
        self._framing = framing
        self._is_sending = False  # stays true if an exception hides how much was sent
        self._owner = os.getpid()

    @property
    def path(self) -> str:
        """The method that the player calls."""
        return self._framing.path

    @property
    def has_request(self) -> bool:
        """Whether a whole request is waiting for `read`."""
        return self._framing.request is not None

    def sockets(self) -> dict[socket.socket, int]:
        """Return the socket, with the selector events at which `read` has something to do."""
        writing = selectors.EVENT_WRITE if self._framing.outgoing else 0
        return {self._socket: selectors.EVENT_READ | writing}

    def read(self) -> memoryview | None:
        """Return the next request, valid until the next `read`, or None if it has not all come.

        Raises `DisconnectedError` if the peer is gone or has given up its call, and
        `ProtocolError` if it sent something malformed or too large.
        """
        framing = self._framing
        if framing.request is None:
            self.serve()
        request, framing.request = framing.request, None
        return request

    def serve(self) -> int:
        """Do the I/O of one `read` but leave the request. Return how many bytes came."""
        framing = self._framing
        try:
            count = self._socket.recv_into(framing.space())
        except BlockingIOError:
            count = 0
        except OSError as error:
            if raised_by_caller(error):
                raise
            raise DisconnectedError(f"The connection to the player broke: {error}") from error
        else:
            if count == 0:
                raise DisconnectedError("The player closed the connection.")
            framing.received(count)
        if framing.outgoing:
            self._flush()
        return count

    def send(self, message: bytes) -> None:
        """Reply to the last request. `read` sends what does not fit, and reports a dead peer."""
        self._framing.reply(message)
        self._flush()

    def hang_up(self) -> bool:
        """Say that no more is coming, discard what has come, and return whether the peer is gone.

        Bytes that reach a closed socket reset the connection, and a reset can destroy a reply that
        the peer has not read yet. So call this for a while before `close`, until it returns True.
        """
        try:
            if self._framing.outgoing and not self._is_sending:
                self._flush()
            if not self._framing.outgoing:
                self._socket.shutdown(socket.SHUT_WR)
            return not self._socket.recv(_DRAIN_BYTES)
        except OSError as error:
            if raised_by_caller(error):
                raise
            return not isinstance(error, BlockingIOError)

    def close(self) -> None:
        """Release the socket. Repeatable."""
        try:
            # A forked child shares the connection with its parent, and must not shut it down.
            if self._owner == os.getpid():
                self.hang_up()
        finally:
            self._socket.close()

    def _flush(self) -> None:
        outgoing = self._framing.outgoing
        self._is_sending = True
        try:
            del outgoing[: self._socket.send(outgoing)]
        except OSError as error:
            # The socket is either full, or broken, which the next receive reports.
            if raised_by_caller(error):
                raise
        self._is_sending = False

"""A player's socket: requests in, replies out, and no call that can block without a limit."""

import os
import selectors
import socket
import time
from contextlib import suppress
from typing import Protocol

_LINGER_SECONDS = 0.1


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
        self._selector = selectors.DefaultSelector()
        self._selector.register(peer, selectors.EVENT_READ)
        self._congested = False
        self._owner = os.getpid()

    @property
    def path(self) -> str:
        """The method that the player calls."""
        return self._framing.path

    @property
    def has_request(self) -> bool:
        """Whether a whole request is waiting for `read`."""
        return self._framing.request is not None

    def wait(self, seconds: float) -> bool:
        """Wait until `read` has something to do, and say if it has. Safe to interrupt."""
        return self._framing.request is not None or bool(self._selector.select(seconds))

    def read(self) -> memoryview | None:
        """Return the next request, valid until the next `read`, or None if it has not all come.

        Never blocks. Raises `ConnectionError` if the peer is gone or has given up its call, and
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
            raise ConnectionError(f"The connection to the player broke: {error}") from error
        else:
            if count == 0:
                raise ConnectionError("The player closed the connection.")
            framing.received(count)
        if framing.outgoing:
            self._flush()
        return count

    def send(self, message: bytes) -> None:
        """Reply to the last request.

        Never blocks: later calls of `read` send what does not fit now, and report a dead peer.
        """
        self._framing.reply(message)
        self._flush()

    def close(self) -> None:
        """Hang up, giving the peer a moment to read the last reply. Repeatable."""
        try:
            # A forked child shares the connection with its parent, and only lets go of it.
            if self._owner == os.getpid():
                with suppress(OSError):
                    self._linger()
        finally:
            self._release()

    def drop(self) -> None:
        """Hang up at once."""
        with suppress(OSError):
            self._socket.send(self._framing.outgoing)
        self._release()

    def _flush(self) -> None:
        outgoing = self._framing.outgoing
        try:  # noqa: SIM105 (`suppress` is slow for the hot path)
            del outgoing[: self._socket.send(outgoing)]
        except OSError:
            pass  # The socket is either full, or broken, which the next receive reports.
        if self._congested != bool(outgoing):
            self._congested = bool(outgoing)
            writing = selectors.EVENT_WRITE if outgoing else 0
            self._selector.modify(self._socket, selectors.EVENT_READ | writing)

    def _linger(self) -> None:
        # Bytes that reach a closed socket reset the connection, and a reset can destroy what the
        # peer has not read yet. So say that we are done, and read until the peer is too.
        deadline = time.monotonic() + _LINGER_SECONDS
        self._socket.settimeout(_LINGER_SECONDS)
        self._socket.sendall(self._framing.outgoing)
        self._socket.shutdown(socket.SHUT_WR)
        while (left := deadline - time.monotonic()) > 0:
            self._socket.settimeout(left)
            if not self._socket.recv(65_536):
                return

    def _release(self) -> None:
        self._socket.close()
        self._selector.close()

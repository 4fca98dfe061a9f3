"""Waits for a player, and tells it from anything else that connects to the port."""

import selectors
import socket
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

from unity_gym._transport.connection import Connection
from unity_gym._transport.http2 import Http2Server
from unity_gym._transport.plain import PlainStream
from unity_gym._transport.ports import listen
from unity_gym.errors import ProtocolError

_MAX_CANDIDATES = 32
_MAX_FIRST_CALL_BYTES = 2**20  # A player's first call holds versions and names.


@dataclass
class _Candidate:
    connection: Connection | None = None  # Until it sends something.
    bytes_received: int = 0


class Listener:
    """A port that a player can connect to.

    With `host` None it is on 127.0.0.1 and, where that exists, ::1. With `port` None it takes a
    free one. Raises `LaunchError` if the port cannot be opened.
    """

    port: int
    contacted: bool
    """Whether anything has connected yet."""
    last_refusal: str | None
    """Why the latest connection that failed before its first call did so."""

    def __init__(
        self, host: str | None, port: int | None, *, paths: Collection[str], max_message_bytes: int
    ) -> None:
        self._paths = paths
        self._max_message_bytes = max_message_bytes
        self._candidates: dict[socket.socket, _Candidate] = {}  # Oldest first.
        servers = listen(host, port)
        self._servers: list[socket.socket] = []
        self._selector = selectors.DefaultSelector()
        self._watch(servers)
        self.port = self._servers[0].getsockname()[1]
        self.contacted = False
        self.last_refusal = None

    def also_listen(self, host: str | None, port: int) -> None:
        """Take players on another port too. Raises `LaunchError` if it cannot be opened."""
        self._watch(listen(host, port))

    def accept(self, wait: float) -> Connection | None:
        """Return the first connection to make a whole call, or None after `wait` seconds.

        That call's request is what the connection's first `read` returns. Connections that are
        still undecided carry over to the next `accept`.
        """
        deadline = time.monotonic() + wait
        while True:
            for key, _ in self._selector.select(deadline - time.monotonic()):
                ready = cast(socket.socket, key.fileobj)
                if ready in self._servers:
                    self._admit(ready)
                elif ready in self._candidates and (player := self._serve(ready)):
                    return player
            if time.monotonic() >= deadline:
                return None

    def close(self) -> None:
        """Free the port. Connections that `accept` returned live on. Repeatable."""
        # Unregistering one by one would reach into the parent's selector from a forked child.
        self._selector.close()
        for server in self._servers:
            server.close()
        while self._candidates:
            _hang_up(*self._candidates.popitem())

    def _watch(self, servers: list[socket.socket]) -> None:
        self._servers += servers
        for server in servers:
            server.setblocking(False)
            self._selector.register(server, selectors.EVENT_READ)

    def _admit(self, server: socket.socket) -> None:
        try:
            peer, _ = server.accept()
        except (BlockingIOError, ConnectionError):
            return  # It has given up already.
        self.contacted = True
        if len(self._candidates) == _MAX_CANDIDATES:
            oldest = next(iter(self._candidates))
            _hang_up(oldest, self._withdraw(oldest))
        self._candidates[peer] = _Candidate()
        self._selector.register(peer, selectors.EVENT_READ)

    def _serve(self, peer: socket.socket) -> Connection | None:
        candidate = self._candidates[peer]
        try:
            connection = candidate.connection = candidate.connection or self._open(peer)
            candidate.bytes_received += connection.serve()
            if candidate.bytes_received > _MAX_FIRST_CALL_BYTES:
                raise ProtocolError(f"The peer's first call is over {_MAX_FIRST_CALL_BYTES} bytes.")
        except (OSError, ProtocolError) as error:
            self.last_refusal = str(error)
            _hang_up(peer, self._withdraw(peer))
            return None
        if not connection.has_request:
            return None
        self._withdraw(peer)
        return connection

    def _open(self, peer: socket.socket) -> Connection:
        """Choose the framing for a peer whose first bytes are waiting."""
        if peer.recv(1, socket.MSG_PEEK) == b"{":
            return Connection(peer, PlainStream())
        return Connection(peer, Http2Server(self._paths, self._max_message_bytes))

    def _withdraw(self, peer: socket.socket) -> _Candidate:
        self._selector.unregister(peer)
        return self._candidates.pop(peer)


def _hang_up(peer: socket.socket, candidate: _Candidate) -> None:
    if candidate.connection:
        candidate.connection.drop()
    peer.close()

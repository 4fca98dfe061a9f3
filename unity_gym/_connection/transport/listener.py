"""Opens a port, and tells a player from anything else that connects to it."""

import selectors
import socket
from collections.abc import Collection
from dataclasses import dataclass

from unity_gym._connection.machine import shortage
from unity_gym._connection.transport.connection import Connection
from unity_gym._connection.transport.http2 import Http2Server
from unity_gym._connection.transport.plain_socket import PlainStream
from unity_gym._connection.transport.sockets import listen
from unity_gym._reporting import raised_by_caller
from unity_gym.errors import LaunchError, ProtocolError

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
    last_refusal: str | None
    """Why the latest connection that failed before its first call did so."""

    def __init__(
        self, host: str | None, port: int | None, *, paths: Collection[str], max_message_bytes: int
    ) -> None:
        self._paths = paths
        self._max_message_bytes = max_message_bytes
        self._candidates: dict[socket.socket, _Candidate] = {}  # Oldest first.
        self._servers: list[socket.socket] = []
        self.also_listen(host, port)
        self.port = self._servers[0].getsockname()[1]
        self.last_refusal = None

    def also_listen(self, host: str | None, port: int | None) -> None:
        """Take players on another port too. Raises `LaunchError` if it cannot be opened."""
        for server in listen(host, port):
            self._servers.append(server)
            server.setblocking(False)

    def sockets(self) -> dict[socket.socket, int]:
        """Return the sockets, with the selector events at which `accept` has something to do."""
        return dict.fromkeys([*self._servers, *self._candidates], selectors.EVENT_READ)

    def accept(self, ready: Collection[socket.socket]) -> Connection | None:
        """Serve those of its sockets that are `ready`, and return the first to make a whole call.

        That call's request is what the connection's first `read` returns. Connections that are
        still undecided carry over to the next `accept`.
        """
        for peer in list(self._candidates):
            if peer in ready and (player := self._serve(peer)):
                return player
        for server in self._servers:
            if server in ready:
                self._admit(server)
        return None

    def close(self) -> None:
        """Free the port. Connections that `accept` returned live on. Repeatable."""
        for server in self._servers:
            server.close()
        while self._candidates:
            _hang_up(*self._candidates.popitem())

    def _admit(self, server: socket.socket) -> None:
        try:
            peer, _ = server.accept()
        except (BlockingIOError, ConnectionError):
            return  # It has given up already.
        except OSError as error:
            if raised_by_caller(error) or not (advice := shortage(error)):
                raise
            raise LaunchError(f"Cannot accept the player's connection. {advice}") from error
        if len(self._candidates) == _MAX_CANDIDATES:
            oldest = next(iter(self._candidates))
            _hang_up(oldest, self._candidates.pop(oldest))
        self._candidates[peer] = _Candidate()

    def _serve(self, peer: socket.socket) -> Connection | None:
        candidate = self._candidates[peer]
        try:
            connection = candidate.connection = candidate.connection or self._open(peer)
            candidate.bytes_received += connection.serve()
            if candidate.bytes_received > _MAX_FIRST_CALL_BYTES:
                raise ProtocolError(f"The peer's first call is over {_MAX_FIRST_CALL_BYTES} bytes.")
        except (OSError, ProtocolError) as error:
            self.last_refusal = str(error)
            _hang_up(peer, self._candidates.pop(peer))
            return None
        if not connection.has_request:
            return None
        self._candidates.pop(peer)
        return connection

    def _open(self, peer: socket.socket) -> Connection:
        """Choose the framing for a peer whose first bytes are waiting."""
        if peer.recv(1, socket.MSG_PEEK) == b"{":
            return Connection(peer, PlainStream())
        return Connection(peer, Http2Server(self._paths, self._max_message_bytes))


def _hang_up(peer: socket.socket, candidate: _Candidate) -> None:
    if candidate.connection:
        candidate.connection.close()
    peer.close()

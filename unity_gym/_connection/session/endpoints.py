"""Our end of one running player: its sockets, its process, and the errors that describe it."""

import socket
import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import ExitStack
from typing import TypeAlias

from unity_gym._connection.process import RUN_IN_BACKGROUND, Player, Stage, signals_deferred
from unity_gym._connection.protocol import GRPC_PATHS
from unity_gym._connection.transport import Connection, Listener
from unity_gym._options import Options
from unity_gym.errors import LaunchError, PlayerExitedError, PlayerTimeoutError

PlayerLoss: TypeAlias = PlayerExitedError | PlayerTimeoutError  # what `max_restarts` covers

_EDITOR_PORT, _OLD_EDITOR_PORT = 5004, 5005  # up to API-10, the Editor uses the second


class NodeLostError(PlayerExitedError):
    """A player went with the machine or the process that ran it. That uses up no restart."""


class PlayerEndpoint(ABC):
    """One player's messages and its fate. No method waits for the player.

    It owns its resources until `close` or collection.

    Attributes:
        quit_seconds: How long the player may take to leave, after it has been asked to.
    """

    quit_seconds: float

    @property
    @abstractmethod
    def path(self) -> str:
        """The gRPC method that the player calls, or empty where there are no calls."""

    @property
    def is_absent(self) -> bool:
        """Whether there is no player, and others decide when there will be one."""
        return False

    @abstractmethod
    def sockets(self) -> dict[socket.socket, int] | None:
        """Return the sockets to wait for, with their selector events. None if `read` need not."""

    @abstractmethod
    def read(self, ready: Collection[socket.socket]) -> memoryview | None:
        """Serve the `ready` sockets. Return a whole request, or raise `DisconnectedError`."""

    @abstractmethod
    def send(self, message: bytes) -> None:
        """Reply to the last request."""

    @abstractmethod
    def close(self) -> None:
        """End the player, if we started it, and release everything. Repeatable."""

    def has_exited(self) -> bool:
        """Whether the player's process is known to have ended."""
        return False

    def gave_up_error(self, stage: Stage) -> PlayerExitedError | None:
        """Describe a starting player, if we have its log and that says it will not connect."""
        return None

    def repeated_exception(self) -> str | None:
        """Return a C# exception that keeps coming in the player's log, if we have the log."""
        return None

    @abstractmethod
    def has_quit(self) -> bool:
        """Whether a player that was asked to quit needs no more time."""

    @abstractmethod
    def exited_error(self, stage: Stage) -> PlayerExitedError:
        """Describe a player that has left."""

    @abstractmethod
    def timeout_error(self, stage: Stage, seconds: float, hint: str) -> PlayerTimeoutError:
        """Describe a player that has been silent for `seconds`."""


class _ListeningEndpoint(PlayerEndpoint):
    """Listens until one player has connected."""

    def __init__(self, options: Options, port: int | None) -> None:
        self._connection: Connection | None = None
        self._resources = ExitStack()
        self._release = weakref.finalize(self, self._resources.close)
        limit = options.decoding.max_message_bytes
        self._listener = Listener(
            options.player.host, port, paths=GRPC_PATHS, max_message_bytes=limit
        )
        self._resources.callback(self._listener.close)

    @property
    def path(self) -> str:
        return self._connection.path if self._connection else ""

    def sockets(self) -> dict[socket.socket, int]:
        return (self._connection or self._listener).sockets()

    def read(self, ready: Collection[socket.socket]) -> memoryview | None:
        if not self._connection:
            with signals_deferred():
                self._connection = self._listener.accept(ready)
                if not self._connection:
                    return None
                self._resources.callback(self._connection.close)
                self._listener.close()
        return self._connection.read()

    def send(self, message: bytes) -> None:
        assert self._connection
        self._connection.send(message)

    def close(self) -> None:
        if self._release.alive:
            with signals_deferred():
                self._release()

    def _with_refusal(self, stage: Stage, hint: str) -> str:
        if stage is Stage.CONNECTING and self._listener.last_refusal:
            return f"Something connected, but was turned away: {self._listener.last_refusal}"
        return hint


class LaunchedEndpoint(_ListeningEndpoint):
    """Our end of a player that we start, and so also stop."""

    quit_seconds = 5.0

    def __init__(self, build: str, options: Options, index: int, seed: int, graphics: bool) -> None:
        player = options.player
        # Unity tries to connect only once, so we listen before it starts.
        super().__init__(options, player.port and player.port + index)
        try:
            self._player = Player(
                build,
                port=self._listener.port,
                seed=seed,
                args=player.args,
                graphics=graphics,
                log_dir=player.log_dir,
                index=index,
                legacy_flags=player.legacy_flags,
            )
        except BaseException:
            self.close()
            raise
        self._resources.callback(self._player.close)
        self.logs = self._player.logs

    def has_exited(self) -> bool:
        return self._player.has_exited()

    def has_quit(self) -> bool:
        return not self._release.alive or self.has_exited()

    def gave_up_error(self, stage: Stage) -> PlayerExitedError | None:
        return self._player.gave_up_error(stage)

    def repeated_exception(self) -> str | None:
        return self._player.repeated_exception()

    def exited_error(self, stage: Stage) -> PlayerExitedError:
        return self._player.exited_error(stage)

    def timeout_error(self, stage: Stage, seconds: float, hint: str) -> PlayerTimeoutError:
        return self._player.timeout_error(stage, seconds, self._with_refusal(stage, hint))


class AttachedEndpoint(_ListeningEndpoint):
    """Our end of the Editor, or of a player that somebody else starts."""

    quit_seconds = 0.1  # only to read our last reply

    def __init__(self, options: Options, index: int) -> None:
        first_port, note = options.player.port, ""
        is_editor = not first_port and not index
        port = _EDITOR_PORT if is_editor else (first_port or _OLD_EDITOR_PORT) + index
        super().__init__(options, port)
        if is_editor:
            try:
                self._listener.also_listen(options.player.host, _OLD_EDITOR_PORT)
            except LaunchError:
                note = f" ML-Agents 0.4 to 0.10 cannot connect: port {_OLD_EDITOR_PORT} is in use."
        print(
            f"unity_gym is listening on port {port}. Press Play in the Unity Editor, or start a "
            f"player with --mlagents-port {port}.{note} {RUN_IN_BACKGROUND}",
            file=sys.stderr,
            flush=True,
        )

    @property
    def is_absent(self) -> bool:
        return self._connection is None

    def has_quit(self) -> bool:
        return self._connection is None or self._connection.hang_up()

    def exited_error(self, stage: Stage) -> PlayerExitedError:
        return PlayerExitedError(
            "The player closed the connection: the Editor left Play mode, or the game quit."
        )

    def timeout_error(self, stage: Stage, seconds: float, hint: str) -> PlayerTimeoutError:
        if stage is Stage.CONNECTING:
            return PlayerTimeoutError(
                f"No player connected to port {self._listener.port} within {seconds:g} s. Press "
                "Play only after unity_gym is listening, and check the port in Unity's project "
                f"settings. {self._with_refusal(stage, hint)}".rstrip()
            )
        return PlayerTimeoutError(
            f"The player sent nothing for {seconds:g} s. It may be paused, or have no enabled "
            f"agent that requests decisions. {RUN_IN_BACKGROUND} {hint}".rstrip()
        )

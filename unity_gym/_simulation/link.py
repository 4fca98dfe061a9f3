"""The way to one running player: its process, if we started it, and its connection."""

import os
import sys
import weakref
from contextlib import ExitStack

from unity_gym._options import Build, PlayerOptions
from unity_gym._player import Player, Stage
from unity_gym._protocol import GRPC_PATHS
from unity_gym._transport import Connection, Listener
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError

_EDITOR_PORT = 5004


class Link:
    """Listens, starts the player, and owns both until `close` or until it is dropped."""

    def __init__(
        self, build: Build, options: PlayerOptions, *, index: int, seed: int, graphics: bool
    ) -> None:
        self.connection: Connection | None = None
        self._player: Player | None = None
        self._owner = os.getpid()
        self._resources = ExitStack()
        self._release = weakref.finalize(self, self._resources.close)
        port = options.port or (_EDITOR_PORT if build is None else None)
        try:
            # Unity dials only once, so we listen before it starts.
            self._listener = Listener(
                options.host,
                port and port + index,
                paths=GRPC_PATHS,
                max_message_bytes=options.max_message_bytes,
            )
            self._resources.callback(self._listener.close)
            if build is None:
                print(
                    f"unity_gym is listening on port {self._listener.port}. Press Play in the "
                    f"Unity Editor, or start a player with --mlagents-port {self._listener.port}.",
                    file=sys.stderr,
                    flush=True,
                )
                return
            self._player = Player(
                build,
                port=self._listener.port,
                seed=seed,
                args=options.args,
                graphics=graphics,
                log_dir=options.log_dir,
                index=index,
                legacy_flags=options.legacy_flags,
            )
            self._resources.callback(self._player.close)
        except BaseException:
            self._release()
            raise

    @property
    def is_ours(self) -> bool:
        """False in a forked child, which must leave its parent's player alone."""
        return os.getpid() == self._owner

    def accept(self, seconds: float) -> Connection | None:
        """Wait up to `seconds` for the player to dial. Nobody else can, once it has."""
        self.connection = self._listener.accept(seconds)
        if self.connection:
            self._resources.callback(self.connection.close)
            self._listener.close()
        return self.connection

    def has_exited(self) -> bool:
        """Whether a player that we started is gone."""
        return self._player is not None and self._player.has_exited()

    def exited_error(self, stage: Stage) -> PlayerExitedError:
        """Describe a player that has left."""
        if self._player:
            return self._player.exited_error(stage)
        return PlayerExitedError(
            "The player closed the connection: the Editor left Play mode, or the game quit. "
            "Its console or log says why."
        )

    def timeout_error(self, stage: Stage, seconds: float, hint: str) -> PlayerTimeoutError:
        """Describe a player that has been silent for `seconds`."""
        if stage is Stage.CONNECTING and self._listener.last_refusal:
            hint = f"Something connected, but was turned away: {self._listener.last_refusal}"
        if self._player:
            return self._player.timeout_error(stage, seconds, hint)
        if stage is Stage.CONNECTING:
            return PlayerTimeoutError(
                f"No player connected to port {self._listener.port} within {seconds:g} s. Press "
                "Play only once unity_gym is listening, and check the port in the project "
                f"settings. {hint}".rstrip()
            )
        return PlayerTimeoutError(
            f"The player sent nothing for {seconds:g} s. It may be paused, or have no enabled "
            f"agent that asks for decisions. {hint}".rstrip()
        )

    def close(self, grace: float = 0) -> None:
        """Give the player `grace` seconds to leave by itself, and release everything."""
        try:
            if self._player:
                self._player.close(grace)
        finally:
            self._release()

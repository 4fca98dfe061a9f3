"""The way to one running player: its process, if we started it, and its connection."""

import os
import sys
import weakref
from contextlib import ExitStack

from unity_gym._options import Build, Options
from unity_gym._player import Player, Stage, interrupts_deferred
from unity_gym._protocol import GRPC_PATHS
from unity_gym._transport import Connection, Listener
from unity_gym.errors import LaunchError, PlayerExitedError, PlayerTimeoutError

_EDITOR_PORT, _OLD_EDITOR_PORT = 5004, 5005  # up to API-10, the Editor dials the second


class Link:
    """Listens, starts the player, and owns both until `close` or until it is dropped."""

    def __init__(
        self, build: Build, options: Options, *, index: int, seed: int, graphics: bool
    ) -> None:
        max_message_bytes, player = options.decoding.max_message_bytes, options.player
        self.connection: Connection | None = None
        self._player: Player | None = None
        self._owner = os.getpid()
        self._resources = ExitStack()
        self._release = weakref.finalize(self, self._resources.close)
        port = player.port and player.port + index
        waits_for_editor = build is None and not port
        if waits_for_editor:
            port = _OLD_EDITOR_PORT + index if index else _EDITOR_PORT
        try:
            # Unity dials only once, so we listen before it starts.
            self._listener = Listener(
                player.host, port, paths=GRPC_PATHS, max_message_bytes=max_message_bytes
            )
            self._resources.callback(self._listener.close)
            if build is None:
                self._invite(player.host, also_old_editors=waits_for_editor and not index)
                return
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
            with interrupts_deferred():
                self._release()

    def _invite(self, host: str | None, also_old_editors: bool) -> None:
        port, note = self._listener.port, ""
        if also_old_editors:
            try:
                self._listener.also_listen(host, _OLD_EDITOR_PORT)
            except LaunchError:
                note = f" ML-Agents 0.4 to 0.10 cannot connect: port {_OLD_EDITOR_PORT} is in use."
        print(
            f"unity_gym is listening on port {port}. Press Play in the Unity Editor, or start a "
            f"player with --mlagents-port {port}.{note}",
            file=sys.stderr,
            flush=True,
        )

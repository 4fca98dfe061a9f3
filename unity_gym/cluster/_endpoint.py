"""The driver's end of a player on a node. Its messages travel as Ray's calls and their results."""

import selectors
import socket
import weakref
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from unity_gym._connection.process import Stage
from unity_gym._connection.session import NodeLostError, PlayerEndpoint
from unity_gym._options import Options
from unity_gym._ticks import DisconnectedError
from unity_gym.cluster._node_players import Report
from unity_gym.errors import LaunchError, PlayerExitedError, PlayerTimeoutError, UnityError

_ANSWER_SECONDS = 10  # after which a node counts as lost


@dataclass
class Placed:
    """An actor that is ready to start players, with its node's address and path of the build."""

    actor: Any
    address: str
    build: str
    is_lost: bool = False


def cause_of(error: BaseException) -> BaseException:
    """Return what was raised on the node, without Ray's traceback around it."""
    return error.cause if isinstance(error, RayTaskError) else error


class RemoteEndpoint(PlayerEndpoint):
    """It has one call under way at a time, so that the replies keep their order."""

    quit_seconds = 5.0

    def __init__(
        self,
        placed: "Future[Placed]",
        key: int,
        options: Options,
        index: int,
        seed: int,
        graphics: bool,
    ) -> None:
        player = options.player
        keywords = {"args": player.args, "port": player.port, "legacy_flags": player.legacy_flags}
        keywords["max_message_bytes"] = options.decoding.max_message_bytes
        self._launch = keywords, index, seed, graphics
        self._key, self._log = key, player.log_dir and player.log_dir / f"Player-{index}.log"
        self._node: Placed | None = None
        self._report, self._replies = Report(None, ""), list[bytes]()
        # A call that ends writes a byte, since the env's loop waits only for sockets.
        self._waiting, self._waking = socket.socketpair()
        self._release = weakref.finalize(self, _close_all, self._waiting, self._waking)
        self._call: Future[Any] | None = None
        self._await(placed)

    @property
    def path(self) -> str:
        return self._report.path

    @property
    def is_absent(self) -> bool:
        return self._node is None

    def sockets(self) -> dict[socket.socket, int]:
        self._exchange()
        return {self._waiting: selectors.EVENT_READ}

    def read(self, ready: Collection[socket.socket]) -> memoryview | None:
        self._waiting.recv(1)
        if not self._node:
            self._start()
            return None
        self._take_report()
        if self._report.has_left:
            raise DisconnectedError
        return None if self._report.request is None else memoryview(self._report.request)

    def send(self, message: bytes) -> None:
        self._replies.append(bytes(message))
        self._exchange()

    def close(self) -> None:
        if not self._release.alive:
            return
        self._release()
        if ray.is_initialized() and (log := self._ask("close", bool(self._log))) and self._log:
            self._log.parent.mkdir(parents=True, exist_ok=True)
            with self._log.open("ab") as file:
                file.write(log)

    def has_quit(self) -> bool:
        if self._call and self._call.done():
            self._waiting.recv(1)
            self._take_report()
        self._exchange()
        return self._report.has_left

    def gave_up_error(self, stage: Stage) -> PlayerExitedError | None:
        return self._error("gave_up", stage) if self._report.has_given_up else None

    def repeated_exception(self) -> str | None:
        return self._report.repeated_exception

    def exited_error(self, stage: Stage) -> PlayerExitedError:
        error: PlayerExitedError = self._error("exited", stage)
        return error

    def timeout_error(self, stage: Stage, seconds: float, hint: str) -> PlayerTimeoutError:
        error: PlayerTimeoutError = self._error("timeout", stage, seconds, hint)
        return error

    def _await(self, call: "Future[Any]") -> None:
        self._call = call
        call.add_done_callback(partial(_wake, self._waking))

    def _start(self) -> None:
        assert self._call
        if error := self._call.exception():
            if isinstance(error, RayTaskError):
                raise LaunchError(f"A node cannot run players. {cause_of(error)}")
            raise DisconnectedError  # its node was lost again, while it got the build
        node = self._node = self._call.result()
        self._await(node.actor.launch.remote(self._key, node.build, *self._launch).future())

    def _exchange(self) -> None:
        if self._node and not (self._call or self._report.has_left):
            replies, self._replies = self._replies, []
            self._await(self._node.actor.exchange.remote(self._key, replies).future())

    def _take_report(self) -> None:
        assert self._call
        assert self._node
        call, self._call = self._call, None
        if not (error := call.exception()):
            self._report = call.result()
        elif isinstance(cause := cause_of(error), UnityError):
            raise type(cause)(f"On the node {self._node.address}: {cause}")
        elif isinstance(error, RayTaskError):
            raise error
        else:
            self._node.is_lost, self._report = True, Report(None, "", has_left=True)

    def _error(self, kind: str, *arguments: Any) -> Any:
        node = f"the node {self._node.address}" if self._node else "a node"
        if error := self._ask("error", kind, *arguments):
            error.args = (f"On {node}: {error}",)
            return error
        return NodeLostError(f"Ray has lost its actor on {node}. It comes back when there is room.")

    def _ask(self, method: str, *arguments: Any) -> Any:
        """Return a call's result, or None if the node is lost."""
        if self._node and not self._node.is_lost:
            call = getattr(self._node.actor, method).remote(self._key, *arguments)
            try:
                return ray.get(call, timeout=_ANSWER_SECONDS)
            except RayError as error:
                self._node.is_lost = not isinstance(error, RayTaskError)
        return None


def _wake(waking: socket.socket, _: object) -> None:
    with suppress(OSError):  # the endpoint may be closed
        waking.send(b"\0")


def _close_all(*sockets: socket.socket) -> None:
    for each in sockets:
        each.close()

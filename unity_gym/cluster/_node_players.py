"""The Ray actor that runs some players on its node, and passes their messages on unread."""

import os
import time
from typing import Any, NamedTuple

import ray

from unity_gym._connection.process import Stage
from unity_gym._connection.session import LaunchedEndpoint
from unity_gym._connection.transport import SocketSelector
from unity_gym._options import EnvKeywords, Options
from unity_gym._ticks import DisconnectedError
from unity_gym._version import __version__
from unity_gym.cluster._build_copy import BuildFiles
from unity_gym.errors import LaunchError

_LONGEST_CALL, _POLL_SECONDS = 0.5, 0.1
_MOST_LOG_BYTES = 2**20


class Report(NamedTuple):
    """What a player has done. `request` is None if it has sent nothing for a while."""

    request: bytes | None
    path: str
    has_left: bool = False
    has_given_up: bool = False
    repeated_exception: str | None = None


class NodePlayers:
    """Each launch of a player has a key, and at most one `exchange` at a time."""

    def __init__(self) -> None:
        self._endpoints: dict[int, tuple[LaunchedEndpoint, SocketSelector]] = {}
        self._closed: set[int] = set()
        self._log_read_at: dict[int, tuple[float, str | None]] = {}

    def address(self, version: str) -> str:
        """Return the node's, or raise `LaunchError` if it has another unity_gym than the driver."""
        address: str = ray.util.get_node_ip_address()
        if version != __version__:
            raise LaunchError(
                f"The node {address} has unity_gym {__version__}, and this machine has {version}. "
                "Install the same one everywhere."
            )
        return address

    def find_build(self, files: BuildFiles) -> str | None:
        """Return the executable, if the node has the build."""
        return files.found()

    def copy_build(self, files: BuildFiles, chunks: list[Any]) -> str:
        """Return the executable of the node's copy, which is made from Ray's objects."""
        return files.unpacked(map(ray.get, chunks))

    def launch(
        self, key: int, build: str, keywords: EnvKeywords, index: int, seed: int, graphics: bool
    ) -> Report:
        """Start a player, and wait for it as `exchange` does."""
        endpoint = LaunchedEndpoint(build, Options(keywords, None), index, seed, graphics)
        self._endpoints[key] = endpoint, SocketSelector()
        if key in self._closed:  # which has overtaken this call
            self.close(key)
        return self.exchange(key, [])

    def exchange(self, key: int, replies: list[bytes]) -> Report:
        """Send replies, and wait a while for the player's next request."""
        if key not in self._endpoints:
            return Report(None, "", has_left=True)
        (endpoint, selector), deadline = self._endpoints[key], time.monotonic() + _LONGEST_CALL
        try:
            for reply in replies:
                endpoint.send(reply)
            while time.monotonic() < deadline:
                ready = selector.wait(endpoint.sockets(), _POLL_SECONDS)
                if (request := endpoint.read(ready)) is not None:
                    exception = self._exception(key)
                    return Report(bytes(request), endpoint.path, repeated_exception=exception)
                if not ready and endpoint.has_exited():
                    raise DisconnectedError
        except DisconnectedError:
            deadline = time.monotonic() + endpoint.quit_seconds  # it may be saving its files
            while time.monotonic() < deadline and not endpoint.has_exited():
                time.sleep(_POLL_SECONDS / 10)
            return Report(None, endpoint.path, has_left=True)
        has_given_up = bool(endpoint.gave_up_error(Stage.CONNECTING))
        return Report(None, endpoint.path, has_given_up=has_given_up)

    def error(self, key: int, kind: str, *arguments: Any) -> Any:
        """Return what the player's endpoint gives for this kind of error, with its log's end."""
        return getattr(self._endpoints[key][0], f"{kind}_error")(*arguments)

    def close(self, key: int, wants_log: bool = False) -> bytes:
        """End a player, and return the end of its log."""
        self._log_read_at.pop(key, None)
        if key not in self._endpoints:
            self._closed.add(key)
            return b""
        endpoint, _ = self._endpoints.pop(key)
        log = b""
        if wants_log and endpoint.logs.path.is_file():
            with endpoint.logs.path.open("rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _MOST_LOG_BYTES))
                log = file.read()
        endpoint.close()
        return log

    def _exception(self, key: int) -> str | None:
        """Read the log only now and then."""
        read_at, exception = self._log_read_at.get(key, (0, None))
        if (now := time.monotonic()) > read_at + 1:
            exception = self._endpoints[key][0].repeated_exception()
            self._log_read_at[key] = now, exception
        return exception

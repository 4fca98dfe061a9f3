"""The system's sockets: opening a port on all the addresses of a host, and waiting for input."""

import errno
import selectors
import socket
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack

from unity_gym._connection.machine import fill_standard_descriptors, shortage
from unity_gym._reporting import in_python, option_name
from unity_gym.errors import LaunchError

# Unity dials "localhost", and its resolver may put either address first.
_LOOPBACK = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))
_FREE_PORT_ATTEMPTS = 20
# Unlike epoll and kqueue, these hold nothing in the kernel that a forked child would share.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class SocketSelector:
    """Waits for any of a changing set of sockets."""

    def __init__(self) -> None:
        self._selector = _Selector()
        self._registered: dict[socket.socket, int] = {}

    def wait(self, sockets: dict[socket.socket, int], seconds: float) -> Collection[socket.socket]:
        """Return those that have one of their selector events, or none after `seconds`."""
        if not sockets:  # which `select` refuses on Windows
            time.sleep(seconds)
            return ()
        if sockets != self._registered:
            self._registered, self._selector = {}, _Selector()
            for each, events in sockets.items():
                self._selector.register(each, events, data=each)
            self._registered = sockets
        ready = set()
        for key, _ in self._selector.select(seconds):
            ready.add(key.data)
        return ready


def listen(host: str | None, port: int | None) -> list[socket.socket]:
    """Return listening sockets that share a port. None means loopback, and any free port."""
    if port is not None and not 0 <= port <= 65_535:
        raise ValueError(f"{option_name('port')} must be from 0 to 65535, not {port}.")
    # A port that was free on the first address can be taken on the second.
    attempts_left = 1 if port else _FREE_PORT_ATTEMPTS
    while True:
        attempts_left -= 1
        try:
            fill_standard_descriptors()
            if port and sys.platform != "linux":
                _refuse_if_held_on_wildcard(port)
            return _listen_on_all(host, port or 0)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise LaunchError(
                    f"Cannot listen on {host or 'loopback'}, port {port or 'any'}: {error}. "
                    + (shortage(error) or _advice(host, error))
                ) from error
            if not attempts_left:
                flag, again = in_python("`port`", "--port"), in_python("`port`", "it")
                raise LaunchError(
                    f"Port {port} is in use. Close the env or trainer that has it, or choose "
                    f"another {flag}. For a build, leave {again} out to get a free one."
                    if port
                    else "No port is free. Close the envs that are no longer in use."
                ) from error


def _advice(host: str | None, error: OSError) -> str:
    if host is None and error.errno == errno.EADDRNOTAVAIL:
        return (
            "The loopback interface is down, so no player can reach Python. Bring it up, on Linux "
            "with `ip link set lo up`."
        )
    what = in_python("`host` must be an address of this machine, and `port`", "--port must be")
    return f"{what} one that you may open."


def _refuse_if_held_on_wildcard(port: int) -> None:
    """Windows and macOS allow binding loopback beside `mlagents-learn`, which takes its Editor."""
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with socket.socket(family) as probe:  # It never listens, so nothing can connect.
                if sys.platform != "win32":  # else a recently closed connection blocks it
                    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
                probe.bind(("", port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise


def _listen_on_all(host: str | None, port: int) -> list[socket.socket]:
    servers: list[socket.socket] = []
    with ExitStack() as undo:
        for family, address in _addresses(host):
            try:
                server = socket.create_server((address, port), family=family)
            except OSError as error:
                if not servers or error.errno in (errno.EADDRINUSE, errno.EMFILE):
                    raise
                continue  # Many containers have no IPv6.
            servers.append(undo.enter_context(server))
            port = server.getsockname()[1]
        undo.pop_all()
    return servers


def _addresses(host: str | None) -> list[tuple[socket.AddressFamily, str]]:
    if host is None:
        return list(_LOOPBACK)
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return sorted({(family, str(address[0])) for family, *_, address in found})

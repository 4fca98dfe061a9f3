"""A virtual screen, for players that must render on a Linux machine that has none."""

import os
import secrets
import shutil
import socket
import struct
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from unity_gym._connection.machine import shortage
from unity_gym._connection.process.child_process import Cleanup, ProcessTree
from unity_gym._connection.process.logs import remove_scratch
from unity_gym._reporting import option_name
from unity_gym.errors import LaunchError

XVFB_ADVICE = (
    "Install Xvfb (`apt-get install xvfb` on Debian and Ubuntu, "
    "`dnf install xorg-x11-server-Xvfb` on Fedora), or set DISPLAY."
)
_START_SECONDS = 30


def lacks_display() -> bool:
    """Tell whether this is Linux with neither an X nor a Wayland display."""
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return sys.platform == "linux" and not has_display


def can_show_graphics() -> bool:
    """Tell whether a player started with graphics will have a screen, real or virtual."""
    return not lacks_display() or shutil.which("Xvfb") is not None


@contextmanager
def display_variables() -> Iterator[dict[str, str]]:
    """Yield the variables that give a player a screen; none if it has one, or Xvfb is missing.

    The players of one process share a server, which ends when the last of them leaves.
    """
    if not (lacks_display() and can_show_graphics()):
        yield {}
        return
    server = _servers.get(os.getpid())
    if server is None or server.process.exit_code() is not None:
        try:
            server = _servers[os.getpid()] = _Xvfb()
        except OSError as error:
            advice = shortage(error) or _advice_without_xvfb()
            raise LaunchError(f"Xvfb did not start: {error}. {advice}") from error
    # `_servers` is weak, so the server lives only as long as some player waits at this yield.
    yield {"DISPLAY": f":{server.number}", "XAUTHORITY": str(server.authority)}


class _Xvfb:
    def __init__(self) -> None:
        with ExitStack() as stack:
            folder = Path(tempfile.mkdtemp(prefix="unity_gym-"))  # which only this user can read
            stack.callback(remove_scratch, folder, ["Xauthority"])
            # Without a cookie, every user of the machine could watch the screen and type on it.
            self.authority = folder / "Xauthority"
            self.authority.write_bytes(_new_authority())
            self._start()
            stack.callback(self.process.close)
            Cleanup(self, stack.pop_all())

    def _start(self) -> None:
        # With -displayfd it picks a free number itself, and prints it when it is ready.
        # Without -noreset it drops arriving clients whenever its last one has left.
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x1024x24"]
        command += ["-nolisten", "tcp", "-noreset", "-auth", str(self.authority)]
        ours, theirs = socket.socketpair()
        with ours, theirs, tempfile.TemporaryFile() as error_output:
            self.process = ProcessTree(
                command,
                environment=os.environ,
                stdout=theirs.fileno(),
                stderr=error_output.fileno(),
                scratch=self.authority.parent,
                gentle=True,
            )
            theirs.close()
            ours.settimeout(_START_SECONDS)
            self.number = ""
            with suppress(TimeoutError), ours.makefile() as announcement:
                self.number = announcement.readline().strip()
            if not self.number.isdigit():
                self.process.close()
                error_output.seek(0)
                raise LaunchError(
                    f"Xvfb did not start. {_advice_without_xvfb()} It printed:\n"
                    + error_output.read(2000).decode(errors="replace").strip()
                )


def _advice_without_xvfb() -> str:
    return f"Set DISPLAY, or pass {option_name('graphics', False)}."


def _new_authority() -> bytes:
    """Return an Xauthority file with one random cookie, for any host and display number."""
    fields = b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16)
    return b"\xff\xff" + b"".join(struct.pack(">H", len(field)) + field for field in fields)


# By process id: a forked child must not rely on a server that its parent may end.
_servers: "weakref.WeakValueDictionary[int, _Xvfb]" = weakref.WeakValueDictionary()

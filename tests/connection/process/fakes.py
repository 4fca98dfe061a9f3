"""Shell scripts that stand in for builds, and ways to watch their processes."""

import shutil
import socket
import struct
import sys
import time
from pathlib import Path

import psutil
import pytest

IDLE = "exec sleep 120"
BALANCE = f'exec "{sys.executable}" -m unity_gym._builtin balance "$@"'

needs_a_shell = pytest.mark.skipif(sys.platform == "win32", reason="needs a shell and its signals")
needs_xvfb = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("Xvfb"), reason="needs Xvfb on Linux"
)


def write_script(path, body):
    """Write a player whose `body` finds the value of -logFile in `$log`."""
    if sys.platform == "win32":
        pytest.skip("the player is a shell script")
    path.parent.mkdir(parents=True, exist_ok=True)
    find_log = 'for arg; do [ "$previous" = -logFile ] && log=$arg; previous=$arg; done'
    path.write_text(f"#!/bin/sh\n{find_log}\n{body}\n")
    path.chmod(0o755)
    return path


def eventually(condition):
    """Return the first true value of `condition()`, or fail after a generous wait."""
    deadline = time.monotonic() + 20
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value


def finished(player):
    eventually(player.has_exited)
    return player


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def all_end(processes):
    return eventually(lambda: not any(map(is_running, processes)))


def x_accepts(display, authority=None):
    """Greet an X server, with the cookie that ends the file `authority` if there is one."""
    scheme = b"MIT-MAGIC-COOKIE-1" if authority else b""
    cookie = Path(authority).read_bytes()[-16:] if authority else b""
    greeting = struct.pack("<cxHHHH2x", b"l", 11, 0, len(scheme), len(cookie))
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(f"/tmp/.X11-unix/X{display.removeprefix(':')}")
        client.sendall(greeting + scheme + bytes(-len(scheme) % 4) + cookie)
        return client.recv(1) == b"\1"


def announced_process(player):
    """Return the process whose id the player prints, once it has."""
    return psutil.Process(int(eventually(player.logs.tail)))

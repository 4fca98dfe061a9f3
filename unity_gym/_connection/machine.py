"""Faults of this machine or this process, which must not be blamed on a build."""

import errno
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from unity_gym._reporting import option_name
from unity_gym.errors import LaunchError

if sys.platform != "win32":
    import resource

_CONTAINERS_PROCESS_LIMITS = ("/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/pids/pids.max")


def shortage(error: OSError) -> str | None:
    """Return what has run out and what to do, if that is why a system call failed."""
    if error.errno == errno.EMFILE or not _can_open_a_file():  # tempfile hides the real error
        return (
            f"Python has reached its limit of open files{_limit('NOFILE', '-n')}. Raise the limit, "
            "or run fewer players."
        )
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full. {disk_advice()}"
    return process_shortage() if error.errno in (errno.EAGAIN, errno.ENOMEM) else None


def disk_advice() -> str:
    """Return what to do when the disk of the logs is full."""
    return f"Free some space, or give another disk's folder as {option_name('log_dir')}."


def process_shortage() -> str:
    """Return the message for a thread or a process that could not be started."""
    container = ""
    for file in _CONTAINERS_PROCESS_LIMITS:
        with suppress(OSError, ValueError):
            container = f", or the container's limit of {int(Path(file).read_text())}"
    return (
        "The machine has run out of memory, or reached its limit of processes and threads"
        f"{_limit('NPROC', '-u')}{container}. Raise the limit, or run fewer players."
    )


def require_localhost() -> None:
    """Raise `LaunchError` if `localhost`, which every player connects to, cannot be resolved."""
    try:
        socket.getaddrinfo("localhost", None)
    except OSError as error:
        advice = shortage(error) or "Add the line `127.0.0.1 localhost` to the hosts file."
        raise LaunchError(
            f"Players connect to localhost, and that name cannot be resolved: {error}. {advice}"
        ) from error


def fill_standard_descriptors() -> None:
    """Open those of descriptors 0 to 2 that are closed, so that none of ours gets their number.

    Libraries write to descriptor 2 whatever it is, and a player's socket must not get that text.
    """
    if sys.platform != "win32":  # Windows does not number sockets as it does files
        while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
            os.set_inheritable(descriptor, True)
        os.close(descriptor)


def _can_open_a_file() -> bool:
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return error.errno != errno.EMFILE
    return True


def _limit(name: str, flag: str) -> str:
    if sys.platform != "win32":
        value, _ = resource.getrlimit(getattr(resource, f"RLIMIT_{name}"))
        return f" (`ulimit {flag}` is {'unlimited' if value == resource.RLIM_INFINITY else value})"
    return ""

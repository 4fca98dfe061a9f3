"""POSIX: a process that ends a child and its descendants on request, or when Python dies."""

import os
import secrets
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

assert sys.platform != "win32"

# Python holds the only writing end of the script's input, and the kernel closes it however Python
# dies. It is a shell because that starts in a millisecond and outlives `killall python`.
# Walking /proc finds descendants that left the group, as `timeout` and `setsid` do; each is
# stopped first, so that it starts no more. Those that have lost their parent too are known by a
# variable that they inherited. A scheduler's signals to the whole job are ignored.
_SCRIPT = """
trap '' HUP INT QUIT TERM USR1 USR2 ALRM XCPU
signal=$1 scratch=$2 mark=$3
end() {
    kill -s STOP "$1"
    for thread in /proc/"$1"/task/*; do
        children=
        read -r children < "$thread/children"
        for child in $children; do end "$child"; done
    done
    kill -s "$signal" -- "-$1" "$1"
    [ "$signal" = KILL ] || kill -s CONT -- "-$1" "$1"
}
if read -r leader; then
    while read -r order; do
        scratch=
        case $order in reaped) leader= ;; end) break ;; esac
    done
    [ -z "$leader" ] || end "$leader"
    for file in $(command -p grep -lsxzF -- "$mark" /proc/[0-9]*/environ); do
        file=${file#/proc/}
        end "${file%/environ}"
    done
fi
[ -z "$scratch" ] || command -p rm -rf -- "$scratch"
"""
_END_SECONDS = 2.0
_MARK = "UNITY_GYM_PROCESS_TREE"

_pipes: "weakref.WeakSet[IO[bytes]]" = weakref.WeakSet()


def _close_pipes() -> None:
    for pipe in _pipes:
        pipe.close()


# A forked child's copies would hide its parent's death from the watchdogs.
os.register_at_fork(after_in_child=_close_pipes)


class Watchdog:
    """Guards one child, which must lead a session of its own and be started with `variables`.

    If Python dies, the folder `scratch` is removed too. `gentle` sends SIGTERM in place of SIGKILL,
    for a program that can be trusted to exit and has files to remove.
    """

    def __init__(self, scratch: Path | None, *, gentle: bool) -> None:
        token = secrets.token_hex(8)
        self.variables = {_MARK: token}
        arguments = "TERM" if gentle else "KILL", str(scratch or ""), f"{_MARK}={token}"
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "watchdog", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env={},
            start_new_session=True,
        )
        assert self._shell.stdin
        self._pipe = self._shell.stdin
        _pipes.add(self._pipe)

    def adopt(self, child: "subprocess.Popen[bytes]") -> None:
        """Start guarding `child`."""
        self._send(str(child.pid))

    def spare_scratch(self) -> None:
        """Leave the scratch folder in place, whatever happens."""
        self._send("keep")

    def end(self, child: "subprocess.Popen[bytes]") -> None:
        """End `child` and its descendants, or those that it left behind."""
        self._send("end" if child.poll() is None else "reaped\nend")
        with suppress(subprocess.TimeoutExpired):
            if self._shell.wait(_END_SECONDS) >= 0:
                child.wait(_END_SECONDS)
        # The kernel reuses no id while its group has members. So if the child is gone and some
        # process has its id, the group belongs to another program.
        if child.returncode is None or not _exists(child.pid):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)

    def close(self) -> None:
        """Stop the watchdog, without it ending any process."""
        self._shell.kill()
        self._shell.wait()
        self._pipe.close()

    def _send(self, line: str) -> None:
        if not self._pipe.closed:
            with suppress(BrokenPipeError):
                self._pipe.write(f"{line}\n".encode())


def _exists(pid: int) -> bool:
    try:
        os.getpgid(pid)
    except ProcessLookupError:
        return False
    return True

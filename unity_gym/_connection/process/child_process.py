"""A child process that never outlives its owner, and neither do its descendants."""

import os
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from unity_gym._connection.process.deferred_signals import signals_deferred

if sys.platform == "win32":
    from unity_gym._connection.process.windows_job import CREATION_FLAGS as _CREATION_FLAGS
    from unity_gym._connection.process.windows_job import Job

    def _start_guard(scratch: Path | None, *, gentle: bool) -> Job:
        return Job()

else:
    from unity_gym._connection.process.watchdog import Watchdog as _start_guard

    _CREATION_FLAGS = 0

# A process that is stuck in a driver survives even SIGKILL.
_REAP_SECONDS = 2.0


class Cleanup:
    """Unwinds `stack` once: when called, when `owner` is collected, or at exit.

    In a forked child it does nothing, since the resources are the parent's.
    """

    def __init__(self, owner: object, stack: ExitStack) -> None:
        self._pid = pid = os.getpid()

        def unwind() -> None:
            if os.getpid() == pid:
                stack.close()

        self._finalizer = weakref.finalize(owner, unwind)

    @property
    def is_pending(self) -> bool:
        """Whether this process still holds the resources."""
        return self._finalizer.alive and os.getpid() == self._pid

    def __call__(self) -> None:
        """Release the resources, unless that was done or they are another process's."""
        if self._finalizer.alive:
            with signals_deferred():
                self._finalizer()


class ProcessTree:
    """Runs `command` out of reach of the terminal's Ctrl-C, or raises `OSError`.

    `stdout` and `stderr` are descriptors, and `folder` is where it starts. For `scratch` and
    `gentle`, see `Watchdog`.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        environment: Mapping[str, str],
        stdout: int,
        stderr: int,
        scratch: Path | None = None,
        gentle: bool = False,
        folder: Path | None = None,
    ) -> None:
        with ExitStack() as stack:
            self._guard = _start_guard(scratch, gentle=gentle)
            stack.callback(self._guard.close)
            self._child = subprocess.Popen(
                command,
                cwd=folder,
                env={**environment, **self._guard.variables},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                creationflags=_CREATION_FLAGS,
            )
            stack.callback(_wait, self._child, _REAP_SECONDS)
            stack.callback(self._guard.end, self._child)
            self._guard.adopt(self._child)
            self._cleanup = Cleanup(self, stack.pop_all())
        self.pid = self._child.pid

    def exit_code(self, wait: float = 0.0) -> int | None:
        """Return the code, negative for a signal, or `None` if it still runs after `wait` s."""
        if self._cleanup.is_pending and _wait(self._child, wait) is not None:
            # At once: from here on the system may give its id to another process.
            self.close()
        return self._child.returncode

    def spare_scratch(self) -> None:
        """Leave the scratch folder in place even if Python is killed."""
        self._guard.spare_scratch()

    def close(self) -> None:
        """End the process and its descendants. Bounded and repeatable."""
        self._cleanup()


def _wait(child: "subprocess.Popen[bytes]", seconds: float) -> int | None:
    with suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
    return child.returncode

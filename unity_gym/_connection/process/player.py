"""One running player, with its log and its screen."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from unity_gym._connection.machine import require_localhost
from unity_gym._connection.process.child_process import Cleanup, ProcessTree
from unity_gym._connection.process.command_line import (
    builtin_program,
    builtin_variables,
    bypass_proxy,
    is_builtin,
    player_flags,
    proxy_variables,
)
from unity_gym._connection.process.diagnosis import Diagnosis, Stage
from unity_gym._connection.process.display import can_show_graphics, display_variables
from unity_gym._connection.process.executable import find_executable
from unity_gym._connection.process.log_watcher import LogWatcher
from unity_gym._connection.process.logs import Logs
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError

# A dying player's socket closes a moment before its exit code is known.
_EXIT_CODE_SECONDS = 0.4


class Player:
    """Starts a build in the caller's working directory, without waiting for it to connect.

    The player and its descendants end at `close()`, when this object is collected, or when Python
    exits or is killed. A copy in a forked child has no effect on them. `legacy_flags=False` leaves
    out `--port` and `--seed`, for a game that uses them for something else.

    Raises `LaunchError` if the build cannot be found or started.
    """

    pid: int
    logs: Logs

    def __init__(
        self,
        build: str | os.PathLike[str],
        *,
        port: int,
        seed: int,
        args: Sequence[str] = (),
        graphics: bool = False,
        log_dir: str | os.PathLike[str] | None = None,
        index: int = 0,
        legacy_flags: bool = True,
    ) -> None:
        args = [str(arg) for arg in args]
        flags = player_flags(port=port, seed=seed, graphics=graphics, legacy_flags=legacy_flags)
        environment = bypass_proxy(os.environ)
        require_localhost()
        if is_builtin(build):
            executable, program = None, builtin_program(str(build))
            environment |= builtin_variables()
        else:
            executable = find_executable(build)
            program = [str(executable)]
        needs_screen = graphics and executable is not None

        # Unwound by hand: an exception's traceback must not keep the shared screen alive.
        stack = ExitStack()
        self._cleanup = Cleanup(self, stack)
        try:
            self.logs = Logs(log_dir, index, args)
            stack.callback(self.logs.close)
            self._watcher = LogWatcher(self.logs.path)
            self._diagnosis = Diagnosis(
                name=executable.name if executable else str(build),
                command=[*program, *flags, *self.logs.flags, *args],
                executable=executable,
                logs=self.logs,
                proxies=proxy_variables(environment),
                graphics=needs_screen,
                lacks_screen=needs_screen and not can_show_graphics(),
            )
            if needs_screen:
                environment |= stack.enter_context(display_variables())
            self._process = self._start(environment)
            stack.callback(self._process.close)
        except BaseException:
            self._cleanup()
            raise
        self.pid = self._process.pid

    def has_exited(self) -> bool:
        """Tell, without waiting, whether the process has ended."""
        return self._process.exit_code() is not None

    def exited_error(self, stage: Stage) -> PlayerExitedError:
        """Describe a player that died, disconnected or closed. Call it before `close()`."""
        self._keep_logs()
        return self._diagnosis.exited(stage, self._process.exit_code(wait=_EXIT_CODE_SECONDS))

    def timeout_error(self, stage: Stage, seconds: float, hint: str = "") -> PlayerTimeoutError:
        """Describe a player that was silent for `seconds`. Call it before `close()`."""
        self._keep_logs()
        return self._diagnosis.timed_out(stage, seconds, hint)

    def gave_up_error(self, stage: Stage) -> PlayerExitedError | None:
        """Describe a starting player, if it has logged that it will not connect."""
        self._watcher.update()
        if not self._watcher.has_given_up:
            return None
        self._keep_logs()
        return self._diagnosis.gave_up(stage)

    def repeated_exception(self) -> str | None:
        """Return a C# exception that the log has shown several times, safe to print."""
        self._watcher.update()
        return self._watcher.repeated_exception

    def close(self) -> None:
        """End the player and its descendants.

        Bounded and repeatable. Temporary logs are removed, unless an error has named them.
        """
        self._cleanup()

    def _start(self, environment: dict[str, str]) -> ProcessTree:
        try:
            with self.logs.output_path.open("ab") as output:
                return ProcessTree(
                    self._diagnosis.command,
                    environment=environment,
                    stdout=output.fileno(),
                    stderr=output.fileno(),
                    scratch=self.logs.scratch,
                    folder=None if _has_working_directory() else self.logs.output_path.parent,
                )
        except OSError as error:
            raise self._diagnosis.not_started(error) from error

    def _keep_logs(self) -> None:
        self.logs.keep()
        self._process.spare_scratch()


def _has_working_directory() -> bool:
    try:
        Path.cwd()
    except FileNotFoundError:  # It was removed, and many programs cannot start in such a place.
        return False
    return True

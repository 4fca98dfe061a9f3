"""The error messages for a player that did not start, died or stopped answering."""

import errno
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from unity_gym._connection.machine import shortage
from unity_gym._connection.process.hints import (
    RUN_IN_BACKGROUND,
    data_folder_hints,
    disk_hints,
    exit_hints,
    is_code_lost,
    log_hints,
    screen_hints,
)
from unity_gym._connection.process.logs import Logs
from unity_gym._reporting import in_python
from unity_gym.errors import LaunchError, PlayerExitedError, PlayerTimeoutError


class Stage(Enum):
    """How far a player has come since its launch."""

    CONNECTING = "before connecting"
    HANDSHAKE = "during the handshake"
    FIRST_TICK = "before its first observations"
    RUNNING = "while running"


_TIMEOUTS = {
    Stage.CONNECTING: (
        "did not connect",
        "A player connects only if its first scene has an active Agent (in old versions, an "
        "Academy with an external brain). For a large build, raise {timeout}.",
    ),
    Stage.HANDSHAKE: (
        "connected, but did not finish the handshake",
        "Its ML-Agents package may have refused unity_gym's protocol version, or the game froze "
        "while starting. Look in the log.",
    ),
    Stage.FIRST_TICK: (
        "finished the handshake, but sent no observations",
        "Perhaps no agent requests a decision. In Unity, give each agent a Decision Requester or "
        "call RequestDecision(), and set its Behavior Type to Default.",
    ),
    Stage.RUNNING: (
        "did not answer",
        "The game may be frozen or paused, or no agent requests decisions any more. "
        "For a slow scene, raise {timeout}.",
    ),
}
_START_FAILURES = {
    errno.ENOEXEC: "It is made for another processor, is damaged, or is a script with no #! line.",
    errno.ENOENT: "Its interpreter is missing: the program on a script's #! line (look for Windows "
    "line endings too), or the loader of a 32-bit build.",
    errno.EACCES: "You lack permission to run it, or its file system is mounted noexec.",
}
_WINDOWS_START_FAILURES = {
    5: "You lack permission to run it, or a virus scanner has blocked it.",
    193: "It is made for another processor, is damaged, or is not a program.",
    216: "It is made for another processor, is damaged, or is not a program.",
}
_BAD_CPU_TYPE = 86  # on macOS
_NO_ROSETTA = (
    "It is made for another processor. On Apple silicon, an Intel build needs Rosetta: run "
    "`softwareupdate --install-rosetta`."
)


@dataclass(frozen=True)
class Diagnosis:
    """What is known about one launch, and the errors made from it."""

    name: str
    command: Sequence[str]
    executable: Path | None  # None for a built-in scene
    logs: Logs
    proxies: Sequence[str]  # the proxy variables that the player inherited
    graphics: bool
    lacks_screen: bool  # started with graphics, and nothing to show them on

    def not_started(self, error: OSError) -> LaunchError:
        """Explain why the system refused to run the command."""
        cause = shortage(error) or self._start_failure(error) or ""
        message = f"Cannot start {self.command[0]}: {error.strerror or error}. {cause}"
        return LaunchError(message.rstrip())

    def exited(self, stage: Stage, code: int | None) -> PlayerExitedError:
        """Explain an exit; `code` is `None` if the process has only disconnected so far."""
        has_connected = stage is not Stage.CONNECTING
        hints = [
            *self._hints(stage),
            *exit_hints(code, self.executable, has_connected=has_connected),
        ]
        return PlayerExitedError(self._report(f"{_how_it_ended(code)} {stage.value}", hints))

    def gave_up(self, stage: Stage) -> PlayerExitedError:
        """Explain a player that keeps running, but has logged that it will not connect."""
        hints = list(log_hints(self.logs.recent_lines())) or [
            "It could not reach Python on localhost. Look for a firewall, a loopback interface "
            "that is down, or a wrapper script that changes the port or runs the game in a "
            "container.",
            *self._proxy_hints(),
        ]
        return PlayerExitedError(self._report(f"gave up {stage.value}", hints))

    def timed_out(self, stage: Stage, seconds: float, hint: str) -> PlayerTimeoutError:
        """Explain a timeout, with the evidence first and the stage's usual causes last."""
        event, usual_causes = _TIMEOUTS[stage]
        usual_causes = usual_causes.format(timeout=in_python("`timeout`", "--timeout"))
        hints = [*self._hints(stage), hint, usual_causes]
        if self.graphics:
            hints.append(RUN_IN_BACKGROUND)
        if stage is Stage.CONNECTING:
            hints += self._proxy_hints()
        return PlayerTimeoutError(self._report(f"{event} within {seconds:g} s", hints))

    def _start_failure(self, error: OSError) -> str | None:
        if sys.platform == "win32":
            return _WINDOWS_START_FAILURES.get(error.winerror)
        if sys.platform == "darwin" and error.errno == _BAD_CPU_TYPE:
            return _NO_ROSETTA
        return _START_FAILURES.get(error.errno or 0) if error.filename == self.command[0] else None

    def _hints(self, stage: Stage) -> Iterator[str]:
        yield from disk_hints(self.logs.path)
        if not self.executable:
            return
        lines = self.logs.recent_lines()
        yield from log_hints(lines)
        if stage is Stage.CONNECTING:
            yield from screen_hints(lines, graphics=self.graphics, lacks_screen=self.lacks_screen)
            yield from data_folder_hints(self.executable)

    def _proxy_hints(self) -> Iterator[str]:
        if self.proxies:
            yield (
                f"A proxy is set ({', '.join(self.proxies)}). The player was told to bypass it "
                "for localhost. If you use a wrapper script, check that it keeps no_proxy."
            )

    def _report(self, event: str, hints: Sequence[str]) -> str:
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        tail = self.logs.tail()
        return "\n".join(
            [
                f"{self.name} {event}.",
                *(f"- {hint}" for hint in hints if hint),
                f"Command: {join(self.command)}",
                f"Log: {self.logs.path}" + ("" if tail else " (empty)"),
                *(f"  {line}" for line in tail.splitlines()),
            ]
        )


def _how_it_ended(code: int | None) -> str:
    if code is None:
        return "closed the connection"
    if is_code_lost(code):
        return "ended with an unknown status"
    if code < 0:
        names = {number.value: number.name for number in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"
    # Windows reports a crash as a status, which is known by its hexadecimal form.
    return f"exited with code {code}" + (f" (0x{code:08X})" if code > 0xFFFF else "")

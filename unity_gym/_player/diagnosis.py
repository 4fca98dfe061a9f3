"""The words for a player that did not start, died or fell silent."""

import errno
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from unity_gym._player.display import XVFB_ADVICE
from unity_gym._player.executable import data_folder
from unity_gym._player.logs import Logs
from unity_gym.errors import LaunchError, PlayerExitedError, PlayerTimeoutError


class Stage(Enum):
    """How far a player has come since its launch."""

    CONNECTING = "before connecting"
    HANDSHAKE = "during the handshake"
    FIRST_TICK = "before its first observations"
    RUNNING = "while running"


_SILENCES = {
    Stage.CONNECTING: (
        "did not connect",
        "A player connects only if its first scene has an active Agent (in old versions, an "
        "Academy with an external brain). A large build may just need a longer timeout.",
    ),
    Stage.HANDSHAKE: (
        "connected, but did not finish the handshake",
        "Its ML-Agents version may have refused ours, or the game hung while starting.",
    ),
    Stage.FIRST_TICK: (
        "finished the handshake, but sent no observations",
        "The scene may have no agents that ask for decisions: each needs a Decision Requester or "
        "a call to RequestDecision(), and the Behavior Type Default.",
    ),
    Stage.RUNNING: (
        "did not answer",
        "The game may be frozen or paused, or no agent asks for decisions any more. "
        "A slow scene may just need a longer timeout.",
    ),
}
_START_FAILURES = {
    errno.ENOEXEC: "It is made for another processor, is damaged, or is a script with no #! line.",
    errno.ENOENT: "Its interpreter is missing: the program on a script's #! line (look for Windows "
    "line endings too), or the loader of a 32-bit build.",
    errno.EACCES: "You may not execute it, or its file system is mounted noexec.",
}
_MISSING_LIBRARY = re.compile(
    r"(?:error while loading shared libraries|Library not loaded|DllNotFoundException): "
    r"(?:Unable to load DLL )?'?([^\s:']+)"
)
_NO_DISPLAY = re.compile(
    r"(can't|cannot|could not|couldn't|unable to|failed to) open (X11 |X )?display"
    r"|No available video device|video driver did not add any displays",
    re.IGNORECASE,
)
# Not the bare word, with which an old player's log heads the entry.
_CSHARP_EXCEPTION = re.compile(r"^([\w.]*Exception:|[\w.]+Exception$)")


@dataclass(frozen=True)
class Diagnosis:
    """What is known about one launch, and the errors made from it."""

    name: str
    command: Sequence[str]
    executable: Path | None  # None for a built-in scene
    logs: Logs
    proxies: Sequence[str]  # the proxy variables that the player inherited
    lacks_screen: bool  # started with graphics, and nothing to show them on

    def not_started(self, error: OSError) -> LaunchError:
        """Explain why the system refused to run the command."""
        is_about_player = error.filename == self.command[0]
        cause = _START_FAILURES.get(error.errno or 0, "") if is_about_player else ""
        message = f"Cannot start {self.command[0]}: {error.strerror or error}. {cause}"
        return LaunchError(message.rstrip())

    def exited(self, stage: Stage, code: int | None) -> PlayerExitedError:
        """Explain an exit; `code` is `None` if the process has only hung up so far."""
        hints = list(self._hints(stage))
        if code == -9:
            hints.append("Unless someone killed it, the machine probably ran out of memory.")
        if code == 0 and stage is Stage.CONNECTING:
            hints.append("A wrapper script must wait for the game, not leave it in the background.")
        return PlayerExitedError(self._report(f"{_ending(code)} {stage.value}", hints))

    def timed_out(self, stage: Stage, seconds: float, hint: str) -> PlayerTimeoutError:
        """Explain a silence, with the evidence first and the stage's usual causes last."""
        silence, usual_causes = _SILENCES[stage]
        hints = [*self._hints(stage), hint, usual_causes]
        if stage is Stage.CONNECTING and self.proxies:
            hints.append(
                f"A proxy is set ({', '.join(self.proxies)}). The player was told to bypass it "
                "for localhost; a wrapper script that resets no_proxy would undo that."
            )
        return PlayerTimeoutError(self._report(f"{silence} within {seconds:g} s", hints))

    def _hints(self, stage: Stage) -> Iterator[str]:
        if not self.executable:
            return
        lines = self.logs.recent_lines()
        if library := _first_match(_MISSING_LIBRARY, lines):
            yield (
                f"The library {library[1]} could not be loaded. If it is part of the build, copy "
                "the build's whole folder; otherwise install the package that provides it."
            )
        elif exception := _first_match(_CSHARP_EXCEPTION, lines):
            yield f"The game threw a C# exception: {exception.string}"
        if stage is not Stage.CONNECTING:
            return
        if self.lacks_screen:
            yield f"There is no display to draw on. {XVFB_ADVICE} Or pass graphics=False."
        elif _first_match(_NO_DISPLAY, lines):
            yield (
                "It could not open the display. Correct DISPLAY, unset it to have Xvfb started, "
                "or pass graphics=False."
            )
        if folder := _missing_data_folder(self.executable):
            yield (
                f"There is no {folder.name} folder beside it. Unless it is a wrapper script, it "
                "needs one: copy the build's whole folder, and rename both or neither."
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


def _ending(code: int | None) -> str:
    if code is None:
        return "closed the connection"
    if code < 0:
        names = {number.value: number.name for number in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"
    # Windows reports a crash as a status, which is known by its hexadecimal form.
    return f"exited with code {code}" + (f" (0x{code:08X})" if code > 0xFFFF else "")


def _first_match(pattern: re.Pattern[str], lines: Sequence[str]) -> re.Match[str] | None:
    return next(filter(None, map(pattern.search, lines)), None)


def _missing_data_folder(executable: Path) -> Path | None:
    folder = data_folder(executable.resolve())
    is_in_bundle = folder.parent.name == "MacOS"
    return None if is_in_bundle or folder.is_dir() else folder

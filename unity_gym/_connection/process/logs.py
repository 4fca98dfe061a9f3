"""Where a player's log and its standard streams go, and how their ends are read."""

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from unity_gym._connection.machine import shortage
from unity_gym._files import absolute_path
from unity_gym._reporting import option_name
from unity_gym.errors import LaunchError

_READ_BYTES = 64 * 1024
_TAIL_LINES = 20
_LINE_LENGTH = 400
# API-2 to API-9 players log here too, in the working directory, and some things only here.
_OLD_LOGS = ("unity-environment.log", "UnitySDK.log")
_TERMINAL_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colors and cursor movement
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # window titles and links
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)


class Logs:
    """One player's files: Unity's log, its stdout and stderr, and an old player's own log."""

    def __init__(
        self, log_dir: str | os.PathLike[str] | None, index: int, args: Sequence[str]
    ) -> None:
        #: The folder that `close` removes; `None` for logs that stay.
        self.scratch: Path | None = None
        try:
            if log_dir is None:
                folder = self.scratch = Path(tempfile.mkdtemp(prefix="unity_gym-"))
            else:
                folder = absolute_path(log_dir)
                folder.mkdir(parents=True, exist_ok=True)
            self.output_path = _claim_output(folder, index)
            chosen = _log_named_in(args, self.output_path)
            self.path = chosen or self.output_path.with_suffix(".log")
            if not chosen:
                self.path.touch()
        except OSError as error:
            if self.scratch:
                remove_scratch(self.scratch, [f"Player-{index}.out"])
            advice = shortage(error) or f"Give a writable folder as {option_name('log_dir')}."
            raise LaunchError(f"Cannot create the player's log: {error}. {advice}") from error
        self.flags = [] if chosen else ["-logFile", str(self.path)]
        self._old_paths = []
        with suppress(FileNotFoundError):  # the working directory was removed
            self._old_paths = [Path.cwd() / name for name in _OLD_LOGS]
        self._versions_at_launch = {path: _version(path) for path in (self.path, *self._old_paths)}

    def recent_lines(self) -> list[str]:
        """Return the last few hundred lines of each file, to search for causes."""
        return [line for lines in self._read().values() for line in lines]

    def tail(self) -> str:
        """Return the log's last lines, then those of the other files that the log lacks."""
        tail: list[str] = []
        for path, lines in self._read().items():
            if lines and path in self._old_paths:
                tail.append(f"--- {path}, which all players in that folder share ---")
            elif lines and tail:
                tail.append("--- stdout and stderr ---")
            tail += lines[-_TAIL_LINES:]
        return "\n".join(tail)

    def keep(self) -> None:
        """Let temporary logs outlive `close`."""
        self.scratch = None

    def close(self) -> None:
        """Remove temporary logs, and an output file that holds nothing."""
        if self.scratch:
            log = self.output_path.with_suffix(".log")
            remove_scratch(self.scratch, [self.output_path.name, log.name])
        with suppress(OSError):
            if self.output_path != self.path and not self.output_path.stat().st_size:
                self.output_path.unlink()

    def _read(self) -> dict[Path, list[str]]:
        files: dict[Path, list[str]] = {}
        for path in dict.fromkeys((self.path, self.output_path, *self._old_paths)):
            # A file that has not changed is an earlier run's, which this player never opened.
            if _version(path) != self._versions_at_launch.get(path):
                logged = set(files.get(self.path, ()))
                files[path] = [line for line in last_lines(path) if line not in logged]
        return files


def last_lines(path: Path) -> list[str]:
    """Return the non-blank lines at the end of a file, safe to print; none if it is unreadable."""
    try:
        if not path.is_file():  # Opening a named pipe would block.
            return []
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _READ_BYTES))
            text = file.read(_READ_BYTES).decode(errors="replace")
    except OSError:
        return []
    return printable_lines(text)


def printable_lines(text: str) -> list[str]:
    """Return the non-blank lines of a log's text, shortened and without terminal controls."""
    lines = (line.rstrip() for line in _TERMINAL_CONTROL.sub("", text).splitlines())
    return [_shortened(line) for line in lines if line]


def remove_scratch(folder: Path, names: Sequence[str]) -> None:
    """Remove a temporary folder. If it holds only these files, that needs no free descriptor."""
    try:
        for name in names:
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)


def _shortened(line: str) -> str:
    half = _LINE_LENGTH // 2
    return line if len(line) <= _LINE_LENGTH else f"{line[:half]} ... {line[-half:]}"


def _claim_output(folder: Path, index: int) -> Path:
    """Create the output file, under the first name that no other launch has used."""
    output = folder / f"Player-{index}.out"
    attempts = itertools.count(2)
    while True:
        if not output.with_suffix(".log").exists():
            with suppress(FileExistsError):
                output.touch(exist_ok=False)
                return output
        output = folder / f"Player-{index}-{next(attempts)}.out"


def _log_named_in(args: Sequence[str], output: Path) -> Path | None:
    for flag, value in itertools.pairwise([*args, "-"]):
        if flag.lower() == "-logfile":
            is_stream = value.startswith("-") or value in ("", "/dev/stdout", "/dev/stderr")
            return output if is_stream else Path(value).absolute()
    return None


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size

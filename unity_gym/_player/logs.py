"""Where a player's log and its standard streams go, and how their ends are read."""

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from unity_gym.errors import LaunchError

_READ_BYTES = 64 * 1024
_TAIL_LINES = 20
_LINE_LENGTH = 400
_TERMINAL_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor movement
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # window titles and links
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)


class Logs:
    """One player's two files: Unity's log, and whatever it writes to stdout and stderr."""

    def __init__(
        self, log_dir: str | os.PathLike[str] | None, index: int, args: Sequence[str]
    ) -> None:
        #: The folder that `close` removes; `None` for logs that stay.
        self.scratch: Path | None = None
        try:
            if log_dir is None:
                folder = self.scratch = Path(tempfile.mkdtemp(prefix="unity_gym-"))
            else:
                folder = Path(log_dir).expanduser().absolute()
                folder.mkdir(parents=True, exist_ok=True)
            self.output_path = _claim_output(folder, index)
            chosen = _log_named_in(args, self.output_path)
            self.path = chosen or self.output_path.with_suffix(".log")
            if not chosen:
                self.path.touch()
        except OSError as error:
            raise LaunchError(
                f"Cannot create the player's log: {error}. Give a writable folder as log_dir."
            ) from error
        self.flags = [] if chosen else ["-logFile", str(self.path)]
        self._version_at_launch = _version(self.path)

    def recent_lines(self) -> list[str]:
        """Return the last few hundred lines of both files, to search for causes."""
        log, output = self._read()
        return log + output

    def tail(self) -> str:
        """Return the log's last lines, then the last lines of output that the log lacks."""
        log, output = (lines[-_TAIL_LINES:] for lines in self._read())
        divider = ["--- stdout and stderr ---"] if log and output else []
        return "\n".join(log + divider + output)

    def keep(self) -> None:
        """Let temporary logs outlive `close`."""
        self.scratch = None

    def close(self) -> None:
        """Remove temporary logs, and an output file that holds nothing."""
        if self.scratch:
            shutil.rmtree(self.scratch, ignore_errors=True)
        with suppress(OSError):
            if self.output_path != self.path and not self.output_path.stat().st_size:
                self.output_path.unlink()

    def _read(self) -> tuple[list[str], list[str]]:
        # A log that the user named may be an earlier run's, which this player never opened.
        log = [] if _version(self.path) == self._version_at_launch else last_lines(self.path)
        logged = set(log)
        return log, [line for line in last_lines(self.output_path) if line not in logged]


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
    lines = (line.rstrip() for line in _TERMINAL_CONTROL.sub("", text).splitlines())
    return [_shortened(line) for line in lines if line]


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

"""Finds problems that only the log shows, because Unity logs them and keeps running."""

import re
from collections import Counter
from pathlib import Path

from unity_gym._connection.process.logs import printable_lines
from unity_gym._reporting import raised_by_caller

# Not the bare word, with which an old player's log heads the entry. A level or a time may lead.
CSHARP_EXCEPTION = re.compile(
    r"^(?:\[[^\]]*\] |\S+\|)?(([\w.]*Exception)(?::.*|(?<=\wException)$))"
)
NO_THREAD = re.compile(r"Couldn't create thread|pthread_create failed")
NO_CONNECTION = re.compile(r"Will perform inference instead\.")

_READ_BYTES = 2**20
_REPEATS = 3  # Many working games throw once or twice as they start.
_MAX_KINDS = 100


class LogWatcher:
    """Reads what has been added to a log since the last look. Make it before the player starts.

    Attributes:
        has_given_up: Whether the player has logged that it cannot or will not connect.
        repeated_exception: A C# exception that keeps coming, with the place that threw it.
    """

    def __init__(self, path: Path) -> None:
        self.has_given_up = False
        self.repeated_exception: str | None = None
        self._path = path
        self._offset = _size(path)  # What is there already is an earlier run's.
        self._counts: Counter[str] = Counter()

    def update(self) -> None:
        """Take in the new lines. If there are many, only the last 1 MiB is read."""
        text = self._new_text()
        self.has_given_up |= bool(NO_CONNECTION.search(text) or NO_THREAD.search(text))
        if self.repeated_exception or "Exception" not in text:
            return
        lines = printable_lines(text)
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            found = CSHARP_EXCEPTION.match(line)
            if not found or (len(self._counts) == _MAX_KINDS and found[2] not in self._counts):
                continue
            self._counts[found[2]] += 1
            if self._counts[found[2]] == _REPEATS:
                place = following.strip()
                is_place = place.startswith("at ") or "(at " in place
                self.repeated_exception = f"{found[1]} {place}" if is_place else found[1]
                return

    def _new_text(self) -> str:
        size = _size(self._path)
        if size == self._offset:
            return ""
        # Unity empties the file as it starts.
        start = max(self._offset if size > self._offset else 0, size - _READ_BYTES)
        try:
            with self._path.open("rb") as file:
                file.seek(start)
                data = file.read(size - start)
        except OSError as error:
            if raised_by_caller(error):
                raise
            return ""
        whole_lines = data[: data.rfind(b"\n") + 1]
        self._offset = start + len(whole_lines)
        return whole_lines.decode(errors="replace")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size  # 0 for a named pipe, which is thus never opened
    except OSError as error:
        if raised_by_caller(error):
            raise
        return 0

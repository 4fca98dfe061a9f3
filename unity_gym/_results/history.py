"""A run's summaries, and its `progress.csv`: a row for each summary, and a column for each tag."""

import codecs
import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from unity_gym._files import write_atomic
from unity_gym._results.run_folder import RunFolder

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")  # a spreadsheet takes text after a '


class Summary(NamedTuple):
    """What a behavior has logged at one time.

    Attributes:
        behavior: Its name.
        steps: How many it has had.
        values: The numbers, by TensorBoard tag. A tag is missing if it has no new value.
    """

    behavior: str
    steps: int
    values: dict[str, float]


def read_summaries(folder: RunFolder) -> list[Summary]:
    """Return all of a run's summaries, in order."""
    if not (folder.owns(folder.progress) and folder.progress.exists()):
        return [
            each for name in folder.behaviors for each in _from_events(name, folder.folder(name))
        ]
    text = folder.progress.read_text(encoding="utf-8-sig", errors="replace")
    whole_lines = text[: text.rfind("\n") + 1]  # a kill can cut the last one short
    rows = list(csv.reader(io.StringIO(whole_lines)))
    try:
        tags = [cell.removeprefix("'") for cell in rows[0][2:]] if rows else []
        return [
            Summary(
                name.removeprefix("'"),
                int(steps),
                {t: float(x) for t, x in zip(tags, cells, strict=False) if x},
            )
            for name, steps, *cells in filter(None, rows[1:])
        ]
    except ValueError:
        raise ValueError(
            f"{str(folder.progress)!r} has been changed by another program, and cannot be read. "
            "Move it out of the folder. The TensorBoard events still have its numbers."
        ) from None


class ProgressTable:
    """Keeps the `summaries`, and writes them to the file, if it is given one."""

    def __init__(self, path: Path | None, summaries: list[Summary]) -> None:
        self._path, self.summaries = path, summaries
        self._tags = dict.fromkeys(tag for each in summaries for tag in each.values)
        self._is_behind = True  # of the summaries
        self._write([])

    def add(self, summary: Summary) -> None:
        """Add a row. Only a new tag makes it write the others again."""
        self.summaries.append(summary)
        self._is_behind |= not summary.values.keys() <= self._tags.keys()
        self._tags |= dict.fromkeys(summary.values)
        self._write([summary])

    def _write(self, new: list[Summary]) -> None:
        if not self._path:
            return
        try:
            if self._is_behind:
                heading = ["behavior", "steps", *map(_as_text, self._tags)]
                rows = _lines([heading, *map(self._row, self.summaries)])
                write_atomic(self._path, [codecs.BOM_UTF8, rows])  # which a spreadsheet needs
            else:
                with self._path.open("ab") as file:
                    file.write(_lines(map(self._row, new)))
            self._is_behind = False
        except PermissionError:  # on Windows, while a spreadsheet has it open
            self._is_behind = True

    def _row(self, summary: Summary) -> list[Any]:
        return [_as_text(summary.behavior), summary.steps, *map(summary.values.get, self._tags)]


def numbers_of(values: Mapping[str, Any]) -> dict[str, float]:
    """Return a summary's values without its histograms."""
    return {tag: float(x) for tag, x in values.items() if not getattr(x, "ndim", 0)}


def _as_text(name: str) -> str:
    return f"'{name}" if name.startswith(_FORMULA_STARTS) or name != name.lstrip() else name


def _lines(rows: Iterable[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="replace")


def _from_events(behavior: str, folder: Path) -> list[Summary]:
    """A run of format 1 has only these. They are rounded to float32."""
    if not any(folder.glob("events.*")):
        return []
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events, by_step = EventAccumulator(str(folder), {"scalars": 0}).Reload(), dict[int, Any]()
    for tag in events.Tags()["scalars"]:
        for event in events.Scalars(tag):
            by_step.setdefault(event.step, {})[tag] = event.value
    return [Summary(behavior, steps, by_step[steps]) for steps in sorted(by_step)]

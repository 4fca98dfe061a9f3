"""A progress bar for each behavior, on the terminal or in a notebook."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from unity_gym._reporting import one_line


class ProgressBars:
    """The bars of one training. A behavior gets its own when it is first drawn."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._tasks: dict[str, TaskID] = {}

    def draw(
        self, behavior: str, steps: int, total: int, recent_return: float | None, elo: float | None
    ) -> None:
        """Move a behavior's bar."""
        status = "" if recent_return is None else f"return {recent_return:.3g}"
        status += "" if elo is None else f"  Elo {elo:.0f}"
        if behavior not in self._tasks:
            name = one_line(behavior)
            self._tasks[behavior] = self._progress.add_task(name, total=total, status=status)
        self._progress.update(self._tasks[behavior], completed=steps, status=status)


@contextmanager
def progress_bars(console: Console | None = None) -> Iterator[ProgressBars]:
    """Show bars during the block, by default on stderr."""
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,.0f}/{task.total:,.0f}"),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[status]}"),
        console=console or Console(stderr=True),
    ) as progress:
        yield ProgressBars(progress)

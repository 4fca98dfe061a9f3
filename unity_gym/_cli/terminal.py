"""Prints to the terminal. Text from a game is never read as markup or escape codes."""

import io
import math
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from unity_gym._reporting import one_line, printable

out = Console(highlight=False)
err = Console(highlight=False, stderr=True)


def tolerate_any_encoding() -> None:
    """Make stdout escape the characters that its encoding lacks, as stderr does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def plain(text: object, style: str = "") -> Text:
    """Return text that is read neither as markup nor as escape codes."""
    return Text(printable(text), style=style)


def plain_line(text: object) -> Text:
    """Return `plain` text in which a name's line breaks cannot start a line."""
    return Text(one_line(text))


def json_number(number: float) -> float | None:
    """Return the number, or None for NaN and infinity, which JSON does not have."""
    return number if math.isfinite(number) else None


def empty_table(names: Iterable[str], figures: Iterable[str]) -> Table:
    """Return a table with these headings. The columns of figures come last, aligned right."""
    table = Table(box=None, pad_edge=False)
    for heading in names:
        table.add_column(heading, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def progress_bar() -> Progress:
    """Return a bar that draws on stderr."""
    name = TextColumn("{task.description}")
    return Progress(name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=err)


@contextmanager
def warnings_as_messages() -> Iterator[None]:
    """Show warnings without the file and line that gave them."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: show_message("Warning", "yellow", message)
        yield


def show_message(label: str, color: str, message: object) -> None:
    """Show a warning or an expected failure."""
    err.print(plain(f"{label}: ", f"bold {color}"), plain(message), sep="", soft_wrap=True)

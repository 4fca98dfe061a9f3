"""Writing to the terminal, where text from a game must stay text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from unity_gym._reporting import printable

out = Console(highlight=False)
err = Console(highlight=False, stderr=True)


def plain(text: object, style: str = "") -> Text:
    """Return text that is read neither as markup nor as escape codes."""
    return Text(printable(text), style=style)


def counted(count: int, noun: str) -> str:
    """Return, for example, "1 tick" or "2,000 ticks"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def progress_bar() -> Progress:
    """Return a bar that draws on stderr."""
    name = TextColumn("{task.description}")
    return Progress(name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=err)


@contextmanager
def warnings_as_messages() -> Iterator[None]:
    """Show warnings without the file and line that gave them."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        yield


def show_error(error: Exception) -> None:
    """Show an expected failure."""
    _say("Error: ", "red", error)


def _show_warning(message: object, *where: Any, **more: Any) -> None:
    _say("Warning: ", "yellow", message)


def _say(label: str, colour: str, message: object) -> None:
    err.print(plain(label, f"bold {colour}"), plain(message), sep="", soft_wrap=True)

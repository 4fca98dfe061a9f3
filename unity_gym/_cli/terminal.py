"""Prints to the terminal. Text from a game is never read as markup or escape codes."""

import codecs
import io
import math
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from unity_gym._reporting import one_line, printable

out = Console(highlight=False)
err = Console(highlight=False, stderr=True)


def tolerate_any_encoding() -> None:
    """Make stdout escape the characters that its encoding lacks, as stderr does."""
    codecs.register_error("unity_gym", _escaped)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="unity_gym")


def _escaped(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    if re.fullmatch(r"\d×\d", error.object[error.start - 1 : error.end + 1]):
        return "x", error.end  # the same width, so that tables stay aligned
    return codecs.backslashreplace_errors(error)


def plain(text: object, style: str = "") -> Text:
    """Return text that is read neither as markup nor as escape codes."""
    return Text(printable(text), style=style)


def plain_line(text: object) -> Text:
    """Return `plain` text in which a name's line breaks cannot start a line."""
    return Text(one_line(text))


def counted(count: int, noun: str) -> str:
    """Return, for example, "1 tick" or "2,000 ticks"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def json_number(number: float) -> float | None:
    """Return the number, or None for NaN and infinity, which JSON does not have."""
    return number if math.isfinite(number) else None


def progress_bar() -> Progress:
    """Return a bar that draws on stderr."""
    name = TextColumn("{task.description}")
    return Progress(name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=err)


@contextmanager
def warnings_as_messages(reword: Callable[[object], str]) -> Iterator[None]:
    """Show warnings without the file and line that gave them."""

    def show(message: object, *where: Any, **more: Any) -> None:
        _print_message("Warning: ", "yellow", reword(message))

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def show_error(message: str) -> None:
    """Show an expected failure."""
    _print_message("Error: ", "red", message)


def _print_message(label: str, color: str, message: object) -> None:
    err.print(plain(label, f"bold {color}"), plain(message), sep="", soft_wrap=True)

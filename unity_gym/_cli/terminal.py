"""Writing to the terminal, where text from a game must stay text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from rich.console import Console
from rich.text import Text

from unity_gym._text import printable
from unity_gym.errors import UnityError

out = Console(highlight=False)
err = Console(highlight=False, stderr=True)


def plain(text: object, style: str = "") -> Text:
    """Return text that is read neither as markup nor as escape codes."""
    return Text(printable(text), style=style)


@contextmanager
def messages_for_failures() -> Iterator[None]:
    """Show warnings and expected errors as messages. Unity's exit with 1, the caller's with 2."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            yield
        except (UnityError, ValueError) as error:
            _say("Error: ", "red", error)
            raise typer.Exit(1 if isinstance(error, UnityError) else 2) from None


def _show_warning(message: object, *where: Any, **more: Any) -> None:
    _say("Warning: ", "yellow", message)


def _say(label: str, colour: str, message: object) -> None:
    err.print(plain(label, f"bold {colour}"), plain(message), sep="", soft_wrap=True)

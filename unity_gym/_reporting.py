"""Telling the caller what happens: warnings, the log, errors and text that is safe to print."""

import difflib
import inspect
import logging
import sys
import traceback
import warnings
from collections.abc import Hashable, Iterable, Mapping
from contextvars import ContextVar
from types import FrameType

from unity_gym.errors import UnityWarning

logger = logging.getLogger("unity_gym")

# While a command runs, the flag of each option that has one. Messages then name the flags.
command_flags: ContextVar[Mapping[str, str] | None] = ContextVar("command_flags", default=None)
NO_FLAG = "The command line cannot raise this limit."

_NOT_THE_CALLERS = {"unity_gym", "PIL", *sys.stdlib_module_names}


class Warnings:
    """Gives each warning once for one env, however many steps and players it has."""

    def __init__(self) -> None:
        self._given: set[Hashable] = set()

    def __contains__(self, topic: Hashable) -> bool:
        return topic in self._given

    def once(self, topic: Hashable, message: str) -> None:
        """Warn at the caller's line, unless this topic has come up before."""
        if topic not in self._given:
            self._given.add(topic)
            frames = traceback.walk_stack(inspect.currentframe())
            levels = (level for level, (frame, _) in enumerate(frames, 1) if _is_callers(frame))
            warnings.warn(message, UnityWarning, stacklevel=next(levels, 1))


def raised_by_caller(error: BaseException) -> bool:
    """Whether an exception that was just caught came from the caller's code.

    A signal handler can raise anything at any line: `TimeoutError`, for one, is an `OSError`.
    """
    return any(_is_callers(frame) for frame, _ in traceback.walk_tb(error.__traceback__))


def option_name(name: str, switch: bool | None = None) -> str:
    """Return an option as the reader writes it: `graphics=False`, or `--no-graphics`."""
    if flag := (command_flags.get() or {}).get(name):
        return f"--no-{flag[2:]}" if switch is False else flag
    return name if switch is None else f"{name}={switch}"


def in_python(text: str, in_command: str = "") -> str:
    """Return advice that only Python code can follow, or else what a command says in its place."""
    return text if command_flags.get() is None else in_command


def did_you_mean(name: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a space and a question that suggests the nearest choice, or "" if none is near."""
    by_lower = {choice.lower(): choice for choice in sorted(choices)}
    near = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=cutoff)
    return f" Did you mean {by_lower[near[0]]!r}?" if near else ""


def counted(count: int, noun: str) -> str:
    """Return, for example, "1 tick" or "2,000 ticks"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: object) -> str:
    """Return the text with escape codes and other control characters spelled out. Lines stay."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def one_line(text: object) -> str:
    """Return `printable` text with its line breaks spelled out too, as a name needs."""
    return printable(text).replace("\n", "\\n")


def _is_callers(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_CALLERS

"""Reads `--policy`, which is FILE or BEHAVIOR=FILE."""

import re
from collections.abc import Iterable
from contextlib import suppress

from unity_gym._files import expanded_path

_MOST_NEARBY = 5


def policy_files(words: Iterable[str]) -> dict[str, str]:
    """Return the file of each behavior. The key "" is for all others."""
    files: dict[str, str] = {}
    for behavior, file in map(_behavior_and_file, words):
        if behavior in files:
            whom = repr(behavior) if behavior else "all agents"
            raise ValueError(
                f"--policy gives two models for {whom}. "
                "To play one against another, name a behavior for each: BEHAVIOR=FILE."
            )
        files[behavior] = file
    return files


def _behavior_and_file(word: str) -> tuple[str, str]:
    """Split BEHAVIOR=FILE. Both parts may contain "=", so take the longest file that exists."""
    signs = [found.start() for found in re.finditer(r"(?<!\?team)=", word) if found.start()]
    readings = [("", word), *((word[:at], word[at + 1 :]) for at in signs)]
    for behavior, file in readings:
        with suppress(OSError, ValueError):  # too long for a name, or an unknown ~user
            path = expanded_path(file)
            if path.exists() and not path.is_dir():
                return behavior, str(path)
    tried = " or ".join(repr(file) for _, file in reversed(readings))
    message = f"There is no file {tried}. --policy takes FILE or BEHAVIOR=FILE."
    with suppress(OSError, ValueError):
        path = expanded_path(readings[-1][1])
        if nearby := sorted(map(str, (path if path.is_dir() else path.parent).glob("*.onnx"))):
            message += f" Models nearby: {', '.join(map(repr, nearby[:_MOST_NEARBY]))}."
    raise FileNotFoundError(message)

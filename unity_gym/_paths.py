"""A path as a user typed it, made absolute."""

import os
from pathlib import Path


def expanded_path(path: str | os.PathLike[str]) -> Path:
    """Return the path with its `~` expanded, or raise `ValueError` if there is no such user."""
    typed = Path(path)
    if not typed.parts or not typed.parts[0].startswith("~"):
        return typed
    if typed.parts[0] != "~" and os.path.lexists(typed.parts[0]):  # such as ~backup.demo
        return typed
    try:
        return typed.expanduser()
    except RuntimeError:
        raise ValueError(
            f"{str(typed)!r} begins with a home folder that this machine does not have. Write "
            "the whole path."
        ) from None


def absolute_path(path: str | os.PathLike[str]) -> Path:
    """Return a path that means the same after a change of directory, or raise `ValueError`."""
    try:
        return expanded_path(path).absolute()
    except FileNotFoundError:
        raise ValueError(
            f"{os.fspath(path)!r} is relative, and the working directory has been deleted. Write "
            "the whole path, or change to a folder that exists."
        ) from None

"""A user's files: paths as they are typed, names that are safe, and saving whole or not at all."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

RUN_STATUS_FILE = "unity_gym_run.json"  # marks the folder of a training run
DRAFT_PATTERN = f".{'[0-9a-f]' * 32}.tmp"  # a glob for the files that `open_atomic` first writes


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


def safe_file_name(name: str, longest: int | None = None) -> str:
    """Return a name that is one file's on every system. A game can call a behavior anything."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$', "_", name[:longest]) or "_"


def write_atomic(path: str | os.PathLike[str], pieces: Iterable[bytes]) -> None:
    """Write the file whole or not at all, so that an old one survives any failure."""
    with open_atomic(path) as file:
        file.writelines(pieces)


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once the block has ended without an error."""
    target = absolute_path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

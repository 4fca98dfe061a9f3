"""A user's files: saving one whole or not at all, and recognizing one of the wrong kind."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from unity_gym._paths import absolute_path

LFS_POINTER_HEAD = b"version https://git-lfs"
BARRACUDA_HEAD = (16).to_bytes(8, "little")  # the version of its format
BARRACUDA_MODEL = (
    "a Barracuda model (.nn), which only Unity can run. unity_gym runs .onnx models: train it "
    "again with mlagents-learn 0.26 or later, which writes those."
)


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

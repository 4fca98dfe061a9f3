"""A user's files: saving them atomically, frames as a GIF, and knowing a Barracuda model."""

import io
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unity_gym._paths import absolute_path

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


_LEGIBLE_SIDE = 256
_SHORTEST_MILLISECONDS = 20  # browsers slow a shorter frame down to 100


def gif_bytes(frames: Iterable[NDArray[np.uint8]], fps: float) -> bytes:
    """Return a looping GIF of RGB frames of one size, at 50 frames a second or fewer.

    Small frames are scaled up by whole pixels, to at most 256 along their longer side.
    """
    if not fps > 0:
        raise ValueError(f"fps must be above 0, not {fps}.")
    images = [_enlarged(frame) for frame in frames]
    if not images:
        raise ValueError("A GIF needs at least one frame.")
    file = io.BytesIO()
    duration = max(_SHORTEST_MILLISECONDS, round(100 / fps) * 10)  # a GIF counts in hundredths
    images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=duration, loop=0)
    return file.getvalue()


def _enlarged(frame: NDArray[np.uint8]) -> Image.Image:
    image = Image.fromarray(frame)
    scale = max(1, _LEGIBLE_SIDE // max(image.size))
    return image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)

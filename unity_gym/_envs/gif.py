"""Frames as a GIF."""

import io
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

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

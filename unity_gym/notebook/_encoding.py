"""Turns tiles into the bytes of a PNG or a GIF."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unity_gym._envs.gif import gif_bytes
from unity_gym.notebook._sheet import Tile, frames


def png_of(tiles: Sequence[Tile]) -> bytes:
    """Return the last timestep of the tiles as a PNG."""
    file = io.BytesIO()
    Image.fromarray(next(frames(tiles, [-1]))).save(file, "PNG")
    return file.getvalue()


def gif_of(tiles: Sequence[Tile], timesteps: int, fps: float) -> bytes:
    """Return the tiles as a GIF with a frame for each timestep."""
    pictures = _in_one_palette(list(frames(tiles, range(timesteps))))
    pause = pictures[-1:] * round(fps)  # for a second, before it loops
    return gif_bytes(pictures + pause, fps)


def readable_width(file: bytes) -> str:
    """Return the smallest CSS width at which a picture's text can be read."""
    return f"{Image.open(io.BytesIO(file)).width * 7 // 10}px"


def _in_one_palette(pictures: list[NDArray[np.uint8]]) -> list[NDArray[np.uint8]]:
    """Use the same colors in every frame, so that a GIF stores only what changes."""
    sample = Image.fromarray(np.concatenate([*pictures[:: len(pictures) // 8 + 1], pictures[-1]]))
    palette = sample.quantize(255, Image.Quantize.FASTOCTREE)
    images = (
        Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in pictures
    )
    return [np.asarray(image.convert("RGB")) for image in images]

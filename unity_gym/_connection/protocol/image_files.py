"""Image files as pixels: PNG and JPEG through Pillow, and a shortcut for Unity's usual PNG."""

import io
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unity_gym._reporting import raised_by_caller

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK_HEAD, _CHECKSUM_BYTES = struct.Struct(">I4s"), 4
_USUAL_HEAD = struct.Struct(">8sI4sIIBB3x")  # up to the bit depth and color type; not interlaced
_SAMPLES_BY_COLOR_TYPE = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_PALETTE = 3
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_UNWRITTEN = (1, 254, 3)  # marks the last pixel; an image that ends in it takes the slow path
_TOO_LARGE = (Image.DecompressionBombError, Image.DecompressionBombWarning)  # under `-W error`
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, struct.error, zlib.error, *_TOO_LARGE)


class BadImageError(Exception):
    """The bytes are not the images that the sensor declared."""


def size(data: bytes) -> tuple[int, int]:
    """Return the height and width of the newest image in `data`, without decoding it."""
    with _opened(split_files(data)[-1]) as image:
        return image.height, image.width


def channels_in(file: bytes) -> int:
    """Return how many channels a file has, without decoding it."""
    if not file.startswith(PNG_SIGNATURE) or len(file) < _USUAL_HEAD.size:
        return 3
    color = _USUAL_HEAD.unpack_from(file)[-1]
    return 3 if color == _PALETTE else _SAMPLES_BY_COLOR_TYPE.get(color, 3)


def png_length(data: bytes | bytearray, start: int = 0) -> int | None:
    """Return the length of the PNG at `start`, or None if `data` ends before it does."""
    # Only walking the chunks is safe: "IEND" and the signature also occur inside compressed data.
    for kind, _, end in _chunks(data, start):
        if kind == b"IEND":
            return end + _CHECKSUM_BYTES - start
    return None


def _chunks(data: bytes | bytearray, start: int = 0) -> Iterator[tuple[bytes, int, int]]:
    """Yield the kind of each whole chunk of a PNG, and where its content begins and ends."""
    start += len(PNG_SIGNATURE)
    while start + _CHUNK_HEAD.size <= len(data):
        length, kind = _CHUNK_HEAD.unpack_from(data, start)
        content = start + _CHUNK_HEAD.size
        start = content + length + _CHECKSUM_BYTES
        if start <= len(data):
            yield kind, content, content + length


def split_files(data: bytes) -> list[bytes]:
    """Return the files that follow each other in `data`. Only PNGs can be several."""
    if not data.startswith(PNG_SIGNATURE):
        return [data]
    files, start = [], 0
    while start < len(data):
        length = png_length(data, start)
        if length is None:
            raise BadImageError("a PNG is cut short.")
        files.append(data[start : start + length])
        start += length
    return files


def decode_rgb_fast(files: Sequence[bytes], height: int, width: int) -> NDArray[np.uint8] | None:
    """Return the pixels of single PNGs of Unity's own kind, or None if any is something else.

    Other files go through `Image.open`, which also says what is wrong with them.
    """
    head = _USUAL_HEAD.pack(PNG_SIGNATURE, 13, b"IHDR", width, height, 8, 2)
    if not all(file.startswith(head) and png_length(file) == len(file) for file in files):
        return None
    if (decode_png := _kornia_decoder()) is None:
        return _rgb_by_pillow(files, height, width)
    try:
        return np.array([decode_png(file, (height, width), "rgb") for file in files])
    except Exception as error:  # the decoder has no error class of its own
        if raised_by_caller(error):
            raise
        return None


@cache
def _kornia_decoder() -> Callable[..., NDArray[np.uint8]] | None:
    """Return the decoder of the `cameras` extra, which takes a third of Pillow's time."""
    try:
        import kornia_rs
    except ImportError:
        return None
    # Another package may have installed a version that was never compared with Pillow.
    return kornia_rs.io.decode_image_png_u8 if kornia_rs.__version__.startswith("0.2.") else None


def _rgb_by_pillow(files: Sequence[bytes], height: int, width: int) -> NDArray[np.uint8] | None:
    """Decode without `Image.open`, which takes as long as decoding the pixels."""
    image, pixels = Image.new("RGB", (width, height)), bytearray()
    corner: Any = image.load()
    for file in files:
        corner[-1, -1] = _UNWRITTEN
        try:
            image.frombytes(_compressed_rows(file), "zip", "RGB")
        except (ValueError, BadImageError):
            return None
        if corner[-1, -1] == _UNWRITTEN:
            return None  # rows may be missing, which `_check_png` can tell
        pixels += image.tobytes()
    return np.ndarray((len(files), height, width, 3), np.uint8, pixels)


def _compressed_rows(png: bytes) -> bytes:
    """Return a PNG's pixel data. Pillow does not compare it with its checksums."""
    parts = []
    for kind, start, end in _chunks(png):
        if kind == b"IDAT":
            parts.append(png[start:end])
            checksum = zlib.crc32(parts[-1], zlib.crc32(kind)).to_bytes(_CHECKSUM_BYTES, "big")
            if not png.startswith(checksum, end):
                raise BadImageError("a PNG does not match its checksum.")
    return b"".join(parts)


def _check_png(png: bytes) -> None:
    """Raise where Pillow would clip or round 16-bit values, or leave missing rows black."""
    _, _, first_chunk, width, height, depth, color = _USUAL_HEAD.unpack_from(png)
    if first_chunk != b"IHDR" or color not in _SAMPLES_BY_COLOR_TYPE:
        raise BadImageError("a PNG does not begin with its header.")
    if sum(kind == b"IHDR" for kind, _, _ in _chunks(png)) > 1:  # Pillow would use the last
        raise BadImageError("a PNG has a second header.")
    if depth > 8:
        raise BadImageError(
            f"it is a {depth}-bit PNG, and compressed observations have 8 bits. In Unity, use an "
            "8-bit texture format, or set the sensor's compression to None."
        )
    needed = height * (1 + -(-width * depth * _SAMPLES_BY_COLOR_TYPE[color] // 8))
    if len(zlib.decompressobj().decompress(_compressed_rows(png), needed)) < needed:
        raise BadImageError(f"a PNG has fewer than its {height} rows.")


@contextmanager
def _opened(file: bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(file), formats=["PNG", "JPEG"]) as image:
            yield image
    except _DECODING_ERRORS as error:
        if raised_by_caller(error):
            raise
        raise BadImageError(f"it cannot be decoded ({error}).") from None


def read_pixels(file: bytes, height: int, width: int, count: int) -> NDArray[np.uint8]:
    """Return a file's pixels with `count` channels. Any after the fourth are zeros."""
    if count == 3 and (usual := decode_rgb_fast([file], height, width)) is not None:
        return usual.reshape(height, width, 3)
    with _opened(file) as image:
        wrong_size = f"it is {image.height} by {image.width}, not {height} by {width}."
        if sorted(image.size) != sorted((width, height)):
            raise BadImageError(wrong_size)
        mode = _MODES[min(count, 4)]
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
        if image.format == "PNG":
            _check_png(file)
    pixels = np.atleast_3d(pixels)
    if count > 4:
        pixels = np.pad(pixels, ((0, 0), (0, 0), (0, count - 4)))
    if pixels.shape[:2] == (height, width):
        return pixels
    # A grid sensor declares height and width swapped, and a stack's blank images have that shape.
    if pixels.any():
        raise BadImageError(wrong_size)
    return pixels.swapaxes(0, 1)

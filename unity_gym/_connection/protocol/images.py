"""Compressed observations: the channels that a sensor makes of one or more image files."""

import reprlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._connection.protocol.image_files import (
    BadImageError,
    channels_in,
    read_pixels,
    split_files,
)

_MOST_AVERAGED = 12  # gray is the mean of 3; the bound keeps a small file from costing much


def decode(
    data: bytes, shape: tuple[int, ...], mapping: Sequence[int] = (), *, as_floats: bool = False
) -> NDArray[Any]:
    """Return the pixels of one observation, in `shape`: height, width, channel.

    `mapping` names the output channel of each decoded one, or -1 to drop it. With `as_floats`, the
    pixels are from 0 to 1, and a mean of several channels is not rounded.
    """
    height, width, channels = shape
    if not all(shape):
        raise BadImageError(f"no image has the shape {shape}.")
    files = split_files(data)
    is_mapped = bool(mapping)
    if not is_mapped:
        mapping = [0, 0, 0] if channels == 1 else range(channels)
    counts = _channel_counts(files, mapping, is_mapped)
    missing = len(mapping) - sum(counts)
    if missing > 0 and not is_mapped:
        raise BadImageError(f"it has {sum(counts)} channels, not {channels}.")
    is_plain = len(mapping) == channels and list(mapping) == list(range(channels))
    sources = [] if is_plain else _sources(mapping, channels)
    # Until package 4.1.0, an empty place in a stack is one black PNG however many it needs.
    if missing > 0 and len(files) == 1:
        raise BadImageError(f"it has {sum(counts)} channels, and its mapping has {len(mapping)}.")
    frames = [read_pixels(file, height, width, n) for file, n in zip(files, counts, strict=False)]
    decoded: NDArray[Any] = frames[0] if len(frames) == 1 else np.concatenate(frames, axis=2)
    if as_floats:
        decoded = decoded / np.float32(255)
    if is_plain and missing <= 0:
        return decoded[..., :channels]
    return _mapped(decoded, sources or _sources(mapping, channels), max(missing, 0))


def _channel_counts(files: Sequence[bytes], mapping: Sequence[int], is_mapped: bool) -> list[int]:
    """Return how many places of the mapping each file fills, for the files that it reaches.

    Unity's own sensors put three channels in a file, whatever the texture's format. So alpha
    counts, and gray is one channel, only where the sensor's size says so.
    """
    own, needed = list(map(channels_in, files)), len(mapping)
    too_few = 3 * len(files) < needed
    if sum(own) == needed or (too_few and not is_mapped and sum(own) > needed):
        return own
    # A stack pads the mapping of each RGBA file to six places.
    padded = [6 if count == 4 else 3 for count in own]
    may_be_padded = is_mapped and too_few and sum(padded) <= needed
    if may_be_padded and {*mapping[4::6], *mapping[5::6]} == {-1}:
        return padded
    return [3] * min(len(files), -(-needed // 3))


def _sources(mapping: Sequence[int], channels: int) -> list[list[int]]:
    """Return, for each output channel, the places in the mapping that name it."""
    by_target = defaultdict(list)
    for source, target in enumerate(mapping):
        if target != -1:
            by_target[target].append(source)
    if len(by_target) != channels or not all(0 <= target < channels for target in by_target):
        shown = reprlib.repr(mapping)
        raise BadImageError(f"its channel mapping {shown} does not give {channels} channels.")
    if (most := max(map(len, by_target.values()))) > _MOST_AVERAGED:
        raise BadImageError(
            f"its channel mapping averages {most} channels into one. The limit is {_MOST_AVERAGED}."
        )
    return [by_target[channel] for channel in range(channels)]


def _mapped(decoded: NDArray[Any], sources: list[list[int]], blank: int) -> NDArray[Any]:
    """Return the mean of each channel's sources. `decoded` lacks the first `blank`, all zeros."""
    pixels = np.zeros((*decoded.shape[:2], len(sources)), decoded.dtype)
    for channel, places in enumerate(sources):
        sent = [decoded[..., place - blank] for place in places if place >= blank]
        if decoded.dtype.kind == "f":
            pixels[..., channel] = sum(sent) / len(places)
        elif sent:
            total, count = sum(plane.astype(np.uint16) for plane in sent), len(places)
            pixels[..., channel] = (total + count // 2) // count  # the nearest to the mean
    return pixels

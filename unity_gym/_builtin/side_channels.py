"""The two side channels that the player uses: parameters coming in, and statistics going out."""

import io
import random
import struct
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from unity_gym._builtin.messages import Sampler

_PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400").bytes_le
_STATS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520").bytes_le
_CONSTANT = 0
_UNIFORM, _GAUSSIAN, _RANGES = range(3)
_AVERAGE = 0


def read_parameters(frames: bytes) -> dict[str, Sampler]:
    """Return the environment parameters that these frames set, and skip every other channel."""
    parameters = {}
    stream = io.BytesIO(frames)
    while channel := stream.read(16):
        payload = io.BytesIO(_read_sized(stream))
        if channel == _PARAMETERS:
            key = _read_sized(payload).decode("ascii")
            parameters[key] = _read_sampler(payload)
    return parameters


def write_stats(stats: Iterable[tuple[str, float]]) -> bytes:
    """Return a frame for each statistic. As in Unity, letters outside ASCII become `?`."""
    payloads = (
        _sized(key.encode("ascii", "replace")) + struct.pack("<fi", value, _AVERAGE)
        for key, value in stats
    )
    return b"".join(_STATS + _sized(payload) for payload in payloads)


def _read_sampler(payload: io.BytesIO) -> Sampler:
    (kind,) = _read(payload, "<i")
    if kind == _CONSTANT:
        (value,) = _read(payload, "<f")
        return lambda: value

    seed, distribution = _read(payload, "<Ii")
    rng = random.Random(seed)
    if distribution == _UNIFORM:
        low, high = _read(payload, "<2f")
        return lambda: rng.uniform(low, high)
    if distribution == _GAUSSIAN:
        mean, deviation = _read(payload, "<2f")
        return lambda: rng.gauss(mean, deviation)
    if distribution == _RANGES:
        (count,) = _read(payload, "<i")
        ranges = [_read(payload, "<2f") for _ in range(count // 2)]
        widths = [abs(high - low) for low, high in ranges]
        weights = widths if any(widths) else None
        return lambda: rng.uniform(*rng.choices(ranges, weights)[0])
    raise ValueError(f"Unknown sampler type {distribution}")


def _read(stream: io.BytesIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))


def _read_sized(stream: io.BytesIO) -> bytes:
    (size,) = _read(stream, "<i")
    return stream.read(size)


def _sized(data: bytes) -> bytes:
    return struct.pack("<i", len(data)) + data

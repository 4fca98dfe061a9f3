"""`Observation` messages as arrays, with every rank-3 sensor as height, width, channel."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym import _schema as schema
from unity_gym._options import DecodingOptions
from unity_gym._protocol import images
from unity_gym._protocol.generations import Generation
from unity_gym._specs import SensorSpec, sensor_keys
from unity_gym.errors import ProtocolError

_CHANNELS_FIRST, _CHANNELS_LAST = [1, 2, 2], [2, 2, 1]  # as dimension properties
_GOAL_SIGNAL = 1


class SensorReader:
    """Reads one sensor of one behavior, as its first observation described it."""

    def __init__(
        self,
        behavior: str,
        key: str,
        position: int,
        first: Any,
        generation: Generation,
        decoding: DecodingOptions,
    ) -> None:
        self._label = f"Sensor {key!r} of {behavior!r}"
        self._declared = list(first.shape)
        if not 1 <= len(self._declared) <= 3 or min(self._declared) < 0:
            raise ProtocolError(f"{self._label} declares the shape {self._declared}.")
        self._float_bytes = 4 * math.prod(self._declared)
        shape = tuple(self._declared)
        compressed = first.compression_type != schema.UNCOMPRESSED
        self._channels_first = False
        if len(shape) == 3:
            declared_first = _declares_channels_first(first, generation)
            if declared_first:
                shape = (*shape[1:], shape[0])
            order = decoding.float_image_order
            by_version = declared_first and generation.sends_channels_first
            self._channels_first = order == "chw" if order else by_version
        if compressed:
            shape = self._image_shape(first)
        dtype = np.dtype(np.uint8 if compressed else np.float32)
        is_goal = first.observation_type == _GOAL_SIGNAL
        self.spec = SensorSpec(first.name, key, position, shape, dtype, is_goal)

    def read(self, observations: Sequence[Any]) -> NDArray[Any]:
        """Return a new array with a row for each observation."""
        if observations[0].shape != self._declared:
            raise self._changed(observations[0])
        if self.spec.dtype == np.float32:
            floats = [observation.float_data.data for observation in observations]
            if set(map(len, floats)) == {self._float_bytes}:
                return self._from_floats(floats)
        rows = np.empty((len(observations), *self.spec.shape), self.spec.dtype)
        for row, observation in zip(rows, observations, strict=True):
            row[...] = self._read_one(observation)
        return rows

    def _read_one(self, observation: Any) -> NDArray[Any]:
        if observation.shape != self._declared:
            raise self._changed(observation)
        # Compression is set for each agent, so one can differ from the first.
        if observation.compression_type != schema.UNCOMPRESSED:
            pixels = self._from_images(observation)
            return pixels if self.spec.dtype == np.uint8 else pixels / np.float32(255)
        data = observation.float_data.data
        if len(data) != self._float_bytes:
            raise ProtocolError(
                f"{self._label} has the shape {self._declared}, but sent {len(data) / 4:g} floats."
            )
        floats: NDArray[np.float32] = self._from_floats([data])[0]
        return np.rint(floats.clip(0, 1) * 255) if self.spec.dtype == np.uint8 else floats

    def _from_floats(self, agents: list[bytes]) -> NDArray[np.float32]:
        floats = np.frombuffer(bytearray().join(agents), "<f4")
        if not self._channels_first:
            return floats.reshape(len(agents), *self.spec.shape)
        height, width, channels = self.spec.shape
        planes = floats.reshape(len(agents), channels, height, width)
        return np.ascontiguousarray(planes.transpose(0, 2, 3, 1))

    def _from_images(self, observation: Any) -> NDArray[np.uint8]:
        try:
            data, mapping = observation.compressed_data, list(observation.channel_mapping)
            return images.decode(data, self.spec.shape, mapping)
        except images.BadImageError as error:
            raise ProtocolError(f"{self._label} sent a bad image: {error}") from None

    def _image_shape(self, first: Any) -> tuple[int, int, int]:
        # The image has the last word: sensors declare their three sizes in four different orders.
        try:
            height, width = images.size(first.compressed_data)
        except images.BadImageError as error:
            raise ProtocolError(f"{self._label} sent a bad image: {error}") from None
        rest = list((Counter(self._declared) - Counter([height, width])).elements())
        if len(self._declared) != 3 or len(rest) != 1:
            raise ProtocolError(
                f"{self._label} has the shape {self._declared}, but sent an image that is "
                f"{height} high and {width} wide."
            )
        return height, width, rest[0]

    def _changed(self, observation: Any) -> ProtocolError:
        return ProtocolError(
            f"{self._label} had the shape {self._declared}, and now has {list(observation.shape)}. "
            "In Unity, all agents of a behavior need the same sensors, sorted alike by name."
        )


def sensor_readers(
    behavior: str, observations: Sequence[Any], generation: Generation, decoding: DecodingOptions
) -> list[SensorReader]:
    """Return a reader for each observation of a behavior's first record."""
    keys = sensor_keys([observation.name for observation in observations])
    return [
        SensorReader(behavior, key, position, first, generation, decoding)
        for position, (key, first) in enumerate(zip(keys, observations, strict=True))
    ]


def _declares_channels_first(observation: Any, generation: Generation) -> bool:
    properties = list(observation.dimension_properties)
    if properties in (_CHANNELS_FIRST, _CHANNELS_LAST):
        return properties == _CHANNELS_FIRST
    return generation.declares_channels_first

"""`Observation` messages as arrays, with every rank-3 sensor as height, width, channel."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym import _schema as schema
from unity_gym._connection.protocol import image_files, images
from unity_gym._connection.protocol.generations import Generation
from unity_gym._connection.protocol.limits import (
    check_declared_floats,
    check_image_bytes,
    check_sensor_count,
)
from unity_gym._options import DecodingOptions
from unity_gym._specs import SensorSpec, sensor_keys
from unity_gym.errors import ProtocolError, SceneError

_CHANNELS_FIRST, _CHANNELS_LAST = [1, 2, 2], [2, 2, 1]  # as dimension properties
_GOAL_SIGNAL = 1
_FLOAT = np.dtype("<f4")
_float_data, _shape = attrgetter("float_data.data"), attrgetter("shape")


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
        self.declared_shape = list(first.shape)
        if not 1 <= len(self.declared_shape) <= 3 or min(self.declared_shape) < 0:
            raise ProtocolError(f"{self._label} declares the shape {self.declared_shape}.")
        self._max_image_bytes = decoding.max_image_bytes
        self._float_bytes = 4 * math.prod(self.declared_shape)
        shape = tuple(self.declared_shape)
        compressed = first.compression_type != schema.UNCOMPRESSED
        if not compressed:
            check_declared_floats(self._label, shape, decoding.max_message_bytes)
        self._channels_first = False
        if len(shape) == 3:
            declared_first = declares_channels_first(
                first.dimension_properties, generation.declares_channels_first
            )
            if declared_first:
                shape = (*shape[1:], shape[0])
            order = decoding.float_image_order
            by_version = declared_first and generation.sends_channels_first
            self._channels_first = order == "chw" if order else by_version
        if compressed:
            shape = self._image_shape(first)
        targets = [target for target in first.channel_mapping if target != -1]
        is_gray = shape[-1] == 1 or len(set(targets)) < len(targets)
        self._is_float = not compressed or (is_gray and decoding.keeps_exact_gray)
        dtype = np.dtype(np.float32 if self._is_float else np.uint8)
        is_goal = first.observation_type == _GOAL_SIGNAL
        properties = tuple(first.dimension_properties)
        self.spec = SensorSpec(first.name, key, position, shape, dtype, is_goal, 0, properties)
        self._is_converted = self._is_float and self.spec.is_picture and decoding.uint8_cameras
        if self._is_converted:
            self._is_float, self.spec = False, replace(self.spec, dtype=np.dtype(np.uint8))

    def read(self, observations: Sequence[Any]) -> NDArray[Any]:
        """Return a new array with a row for each observation."""
        if self._is_float and list(map(_shape, observations)) == [self.declared_shape] * len(
            observations
        ):
            floats = self.from_floats(list(map(_float_data, observations)))
            if floats is not None:
                return floats
        elif not self._is_float and (pixels := self._usual_images(observations)) is not None:
            return pixels
        if any(observation.compression_type for observation in observations):
            if len(self.spec.shape) != 3:
                raise ProtocolError(
                    f"{self._label} has the shape {self.spec.shape}, but sent an image."
                )
            height, width, channels = self.spec.shape
            decoded = max(channels, *(len(o.channel_mapping) for o in observations))
            check_image_bytes(
                self._label, len(observations), (height, width, decoded), self._max_image_bytes
            )
        return np.array(list(map(self._read_one, observations)), self.spec.dtype)

    def from_floats(self, agents: list[bytes]) -> NDArray[np.float32] | None:
        """Return a new array of the agents' packed floats, or None if any has too few or many."""
        if set(map(len, agents)) != {self._float_bytes}:
            return None
        floats = bytearray().join(agents)
        if not self._channels_first:
            return np.ndarray((len(agents), *self.spec.shape), _FLOAT, floats)
        height, width, channels = self.spec.shape
        planes = np.ndarray((len(agents), channels, height, width), _FLOAT, floats)
        return np.ascontiguousarray(planes.transpose(0, 2, 3, 1))

    def _usual_images(self, observations: Sequence[Any]) -> NDArray[np.uint8] | None:
        forms = {(*o.shape[:], o.compression_type, *o.channel_mapping[:]) for o in observations}
        usual = (*self.declared_shape, schema.PNG)
        height, width, channels = self.spec.shape
        if channels != 3 or not forms <= {usual, (*usual, 0, 1, 2)}:
            return None
        check_image_bytes(self._label, len(observations), self.spec.shape, self._max_image_bytes)
        return image_files.decode_rgb_fast([o.compressed_data for o in observations], height, width)

    def _read_one(self, observation: Any) -> Any:
        if observation.shape[:] != self.declared_shape:
            raise ProtocolError(
                f"{self._label} had the shape {self.declared_shape}, and now has "
                f"{observation.shape[:]}. In Unity, all agents of a behavior need the same "
                "sensors, with names that sort in the same order."
            )
        # Compression is set for each agent, so one can differ from the first.
        if observation.compression_type != schema.UNCOMPRESSED:
            return self._from_images(observation)
        data = observation.float_data.data
        if (floats := self.from_floats([data])) is None:
            raise ProtocolError(
                f"{self._label} has the shape {self.declared_shape}, but sent {len(data) / 4:g} "
                "floats."
            )
        if self._is_converted and not (abs(floats - 0.5) <= 0.5 + 0.5 / 255).all():
            raise SceneError(
                f"{self._label} sent values outside 0 to 1, which uint8 cannot hold. Pass "
                "uint8_cameras=False, and set the compression of the real cameras to PNG in Unity."
            )
        return floats[0] if self._is_float else np.rint(floats[0].clip(0, 1) * 255)

    def _from_images(self, observation: Any) -> NDArray[Any]:
        try:
            data, mapping = observation.compressed_data, observation.channel_mapping[:]
            return images.decode(data, self.spec.shape, mapping, as_floats=self._is_float)
        except image_files.BadImageError as error:
            raise ProtocolError(f"{self._label} sent a bad image: {error}") from None

    def _image_shape(self, first: Any) -> tuple[int, int, int]:
        # The image decides, because sensors declare their three sizes in four different orders.
        try:
            height, width = image_files.size(first.compressed_data)
        except image_files.BadImageError as error:
            raise ProtocolError(f"{self._label} sent a bad image: {error}") from None
        rest = list((Counter(self.declared_shape) - Counter([height, width])).elements())
        if len(self.declared_shape) != 3 or len(rest) != 1:
            raise ProtocolError(
                f"{self._label} has the shape {self.declared_shape}, but sent an image that is "
                f"{height} high and {width} wide."
            )
        check_image_bytes(self._label, 1, (height, width, rest[0]), self._max_image_bytes)
        return height, width, rest[0]


def sensor_readers(
    behavior: str, observations: Sequence[Any], generation: Generation, decoding: DecodingOptions
) -> list[SensorReader]:
    """Return a reader for each observation of a behavior's first record."""
    check_sensor_count(behavior, len(observations))
    keys = sensor_keys([observation.name for observation in observations])
    return [
        SensorReader(behavior, key, position, first, generation, decoding)
        for position, (key, first) in enumerate(zip(keys, observations, strict=True))
    ]


def declares_channels_first(dimension_properties: Sequence[int], by_default: bool) -> bool:
    """Return whether a sensor of rank 3 declares its channels as the first axis."""
    properties = list(dimension_properties)
    if properties in (_CHANNELS_FIRST, _CHANNELS_LAST):
        return properties == _CHANNELS_FIRST
    return by_default

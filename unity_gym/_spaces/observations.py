"""A behavior's sensors as an observation space."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from unity_gym._specs import SensorSpec
from unity_gym._ticks import Observations


class ObservationFormat:
    """One sensor is a Box, and several are a Dict, unless `flatten` joins them into one Box.

    Pixels are scaled to floats from 0 to 1 when they are flattened, and in the sensors `as_floats`.
    A Dict has no entry for the sensors `left_out`.
    """

    space: spaces.Space[Any]

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        *,
        flatten: bool = False,
        as_floats: Collection[SensorSpec] = (),
        left_out: Collection[SensorSpec] = (),
    ) -> None:
        self.sensors = tuple(sensors)
        self.is_flat = flatten or not sensors
        self._keys = [sensor.key for sensor in sensors]
        self._left_out = {sensor.key for sensor in left_out}
        self._scaled = [
            sensor.dtype == np.uint8 and (self.is_flat or sensor in as_floats) for sensor in sensors
        ]
        parts = [
            _states(sensor) if sensor.states and not self.is_flat else _box(sensor, scaled)
            for sensor, scaled in zip(sensors, self._scaled, strict=True)
        ]
        if self.is_flat:
            boxes = cast(list[spaces.Box], parts)
            low = np.concatenate([np.empty(0, np.float32), *(box.low.ravel() for box in boxes)])
            high = np.concatenate([np.empty(0, np.float32), *(box.high.ravel() for box in boxes)])
            self.space = spaces.Box(low, high, dtype=np.float32)
        elif len(parts) == 1:
            self.space = parts[0]
        else:
            # A list keeps its order, where a dict would be sorted.
            self.space = spaces.Dict(list(self._by_key(parts).items()))
        self._is_as_decoded = len(sensors) == 1 and (self.space.shape, self.space.dtype) == (
            sensors[0].shape,
            sensors[0].dtype,
        )

    def batch(self, observations: Observations, rows: int) -> Any:
        """Return `rows` observations as a vector env gives them. It may share the given arrays."""
        if self._is_as_decoded:
            return observations[0]
        return self._convert(observations, (rows,))

    def single(self, observation: Observations) -> Any:
        """Return one agent's observation, in arrays of its own."""
        if self._is_as_decoded:
            return observation[0].copy()
        return self._convert(tuple([sensor.copy() for sensor in observation]), ())

    def sensor_values(self, observations: Any) -> Observations:
        """Return an array for each sensor, as Unity declares it: the inverse of `batch`.

        The result may share the given arrays. A flat format also takes unflattened observations.
        """
        if isinstance(observations, Mapping):
            arrays = self._in_order(observations)
        elif self.is_flat and np.shape(observations)[1:] == self.space.shape:
            arrays = split_flat(self.sensors, np.asarray(observations))
        else:
            arrays = [np.asarray(observations)]
        if len(arrays) != len(self.sensors):
            raise ValueError(f"These observations are not a batch of the space {self.space}.")
        return tuple(
            _pixels(array) if scaled and array.dtype != np.uint8 else array
            for array, scaled in zip(arrays, self._scaled, strict=True)
        )

    def _in_order(self, by_key: Mapping[str, Any]) -> list[NDArray[Any]]:
        if by_key.keys() != set(self._keys) - self._left_out:
            return list(map(np.asarray, by_key.values()))
        rows = len(next(iter(by_key.values())))
        return [
            np.asarray(by_key[s.key]) if s.key in by_key else np.zeros((rows, *s.shape), s.dtype)
            for s in self.sensors
        ]

    def _convert(self, observations: Observations, batch_shape: tuple[int, ...]) -> Any:
        arrays: list[NDArray[Any]] = [
            array / np.float32(255) if scaled else array
            for array, scaled in zip(observations, self._scaled, strict=True)
        ]
        if self.is_flat:
            columns = [
                _flat(array, sensor, batch_shape)
                for array, sensor in zip(arrays, self.sensors, strict=True)
            ]
            return np.concatenate([np.empty((*batch_shape, 0), np.float32), *columns], axis=-1)
        return arrays[0] if len(arrays) == 1 else self._by_key(arrays)

    def _by_key(self, parts: Sequence[Any]) -> dict[str, Any]:
        by_key = dict(zip(self._keys, parts, strict=True))
        for key in self._left_out:
            del by_key[key]
        return by_key


def _box(sensor: SensorSpec, scaled: bool) -> spaces.Box:
    if sensor.states:  # as it is when flattened
        return spaces.Box(0, 1, (*sensor.shape, sensor.states), np.float32)
    if scaled:
        return spaces.Box(0, 1, sensor.shape, np.float32)
    if sensor.dtype == np.uint8:
        return spaces.Box(0, 255, sensor.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, sensor.shape, np.float32)


def _states(sensor: SensorSpec) -> spaces.Space[Any]:
    if sensor.shape:
        return spaces.MultiDiscrete(np.full(sensor.shape, sensor.states))
    return spaces.Discrete(sensor.states)


def _flat(array: NDArray[Any], sensor: SensorSpec, batch_shape: tuple[int, ...]) -> NDArray[Any]:
    if sensor.states:  # one-hot
        array = np.equal.outer(array, np.arange(sensor.states)).astype(np.float32)
    return array.reshape(*batch_shape, flat_size(sensor))


def split_flat(sensors: Sequence[SensorSpec], flat: NDArray[Any]) -> list[NDArray[Any]]:
    """Return each sensor's part of one flat observation, or of a batch. Pixels stay floats."""
    arrays, start = [], 0
    for sensor in sensors:
        part = flat[..., start : (start := start + flat_size(sensor))]
        shape = (*flat.shape[:-1], *sensor.shape)
        arrays.append(
            part.reshape(*shape, sensor.states).argmax(-1) if sensor.states else part.reshape(shape)
        )
    return arrays


def flat_size(sensor: SensorSpec) -> int:
    """Return how many floats a sensor has in a flat observation."""
    return math.prod(sensor.shape) * (sensor.states or 1)


def _pixels(scaled: NDArray[Any]) -> NDArray[np.uint8]:
    # Rounding undoes the division by 255 exactly, for each of the 256 values.
    return np.asarray(np.rint(scaled * 255).clip(0, 255), np.uint8)

"""Takes an observation apart into its sensors, whatever flattening or a wrapper made of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._spaces import BehaviorSpaces
from unity_gym._spaces.masked import PETTINGZOO_KEYS, TIANSHOU_KEYS
from unity_gym._spaces.observations import flat_size, split_flat
from unity_gym._specs import SensorSpec

Reading = tuple[SensorSpec, NDArray[Any]]


def readings(spaces: BehaviorSpaces, observation: Any) -> list[Reading]:
    """Return each sensor with its values. What no sensor explains is described by its shape."""
    sensors = spaces.observations.sensors
    if isinstance(observation, Mapping):
        by_key = {sensor.key: sensor for sensor in sensors}
        for keys in (PETTINGZOO_KEYS, TIANSHOU_KEYS):  # with mask_format="observation"
            if observation.keys() == set(keys) != by_key.keys():
                return readings(spaces, observation[keys.observation])
        return [_reading(by_key.get(key), key, part) for key, part in observation.items()]
    if np.shape(observation) == (sum(map(flat_size, sensors)),):
        return list(zip(sensors, split_flat(sensors, np.asarray(observation)), strict=True))
    only = sensors[0] if len(sensors) == 1 else None
    return [_reading(only, only.key if only else "observation", observation)]


def _reading(sensor: SensorSpec | None, key: str, values: Any) -> Reading:
    array, name = np.asarray(values), ""
    if sensor and array.shape == sensor.shape:
        return sensor, array
    if sensor and array.shape == (*sensor.shape[2:], *sensor.shape[:2]):  # channels first
        return sensor, np.moveaxis(array, 0, -1)
    if sensor and len(sensor.shape) == 3 and array.shape == sensor.shape[:2]:  # made gray
        array = array[..., None]
    elif array.ndim == 4:  # stacked frames
        array, name = np.concatenate(list(array), axis=-1), f"StackingSensor_size{len(array)}_"
    elif array.ndim > 4:
        array = array.ravel()
    return SensorSpec(name, key, 0, array.shape, array.dtype), array

"""A camera sensor as the frame that `render` returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import SensorSpec


def camera_of(sensors: Sequence[SensorSpec]) -> int | None:
    """Return the index of the sensor that makes the best picture, or None if none makes one."""
    cameras = [
        index
        for index, sensor in enumerate(sensors)
        if sensor.may_be_camera and sensor.shape[2] / sensor.stack in (1, 3)
    ]
    # Colour before gray, and what was sent as an image before floats, which may be anything.
    return min(
        cameras,
        key=lambda i: (sensors[i].dtype != np.uint8, sensors[i].shape[2] == sensors[i].stack),
        default=None,
    )


def picture(sensor: SensorSpec, observation: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the newest frame of a camera's observation, or of a batch of them, as new RGB."""
    frame = observation[..., -sensor.shape[2] // sensor.stack :]
    if frame.dtype != np.uint8:
        frame = np.rint(np.nan_to_num(frame).clip(0, 1) * 255)
    return np.broadcast_to(frame, (*frame.shape[:-1], 3)).astype(np.uint8, order="C")

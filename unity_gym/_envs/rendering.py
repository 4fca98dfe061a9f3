"""A camera sensor as the frame that `render` returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import SensorSpec
from unity_gym._ticks import Observations
from unity_gym.errors import SceneError

RENDER_FPS = 10  # Unity's default: 50 physics steps a second, and a decision at every fifth


class FrameRecorder:
    """Follows a behavior's camera, if it has one and the render mode is `"rgb_array"`."""

    def __init__(self, sensors: Sequence[SensorSpec], render_mode: str | None) -> None:
        self._sensors = sensors
        self._camera = camera_of(sensors)
        self._is_on = render_mode == "rgb_array"
        self._frame: NDArray[np.uint8] | None = None

    def metadata(self) -> dict[str, Any]:
        """Return a new `metadata` dict for the env."""
        # If the mode is set, declare it even without a camera. Stable-Baselines3 sets it in every
        # env, and Gymnasium's checker would otherwise raise its own error instead of ours.
        has_frames = self._is_on or self._camera is not None
        modes = ["human", "rgb_array"] if has_frames else ["human"]
        return {"render_modes": modes, "render_fps": RENDER_FPS}

    def show(self, observations: Observations) -> None:
        """Take the frame from one agent's observation, or the frames from a batch."""
        if self._is_on and self._camera is not None:
            self._frame = picture(self._sensors[self._camera], observations[self._camera])

    def render(self) -> NDArray[np.uint8] | None:
        """Return a copy of the latest frame, or None in the other render modes."""
        if not self._is_on:
            return None
        if self._camera is None:
            raise SceneError(
                "render() shows a camera sensor, and these agents have none: their sensors are "
                f"{[sensor.key for sensor in self._sensors]}. Unity does not send its screen. Add "
                'a CameraSensor in Unity, or watch the player\'s window with render_mode="human".'
            )
        if self._frame is None:
            raise ValueError("Call reset() before render().")
        return self._frame.copy()


def camera_of(sensors: Sequence[SensorSpec]) -> int | None:
    """Return the index of the sensor that makes the best picture, or None if none makes one."""
    cameras = [index for index, sensor in enumerate(sensors) if sensor.is_picture]
    # Color before gray, and what was sent as an image before floats, which may be anything.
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

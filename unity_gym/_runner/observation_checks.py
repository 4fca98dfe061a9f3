"""Warnings about observations that would spoil training silently."""

import math
from typing import Any

from numpy.typing import NDArray

from unity_gym._reporting import Warnings, option_name
from unity_gym._runner.episodes import DecisionBatch, TickEvents
from unity_gym._specs import BehaviorSpec, SensorSpec

# A warning comes after this many equal frames of one color, or of any picture.
_FLAT_FRAMES, _EQUAL_FRAMES = 2, 10


class ObservationChecker:
    """Looks at every observation of one player, and changes none."""

    def __init__(self, warnings: Warnings) -> None:
        self._warnings = warnings
        self._frames: dict[tuple[str, str], tuple[NDArray[Any], int]] = {}  # picture, count
        self._working: set[tuple[str, str]] = set()

    def check(self, events: TickEvents, graphics_off: bool) -> None:
        """Warn, once for each env, of NaN, and of cameras that stay constant without graphics."""
        for batch in events.decisions if graphics_off else ():
            if batch.behavior.cameras and "graphics" not in self._warnings:
                self._check_cameras(batch)
        for batch in events.decisions:
            for sensor, values in zip(batch.behavior.sensors, batch.observations, strict=True):
                if _has_nan(values):
                    row = next(row for row, agent in enumerate(values) if _has_nan(agent))
                    self._warn_of_nan(batch.behavior, batch.slots[row], sensor)
        for end in events.ends:
            for sensor, values in zip(end.behavior.sensors, end.observation, strict=True):
                if _has_nan(values):
                    self._warn_of_nan(end.behavior, end.slot, sensor)

    def _check_cameras(self, batch: DecisionBatch) -> None:
        for sensor, frames in zip(batch.behavior.sensors, batch.observations, strict=True):
            camera = batch.behavior.key, sensor.key
            if not sensor.may_be_camera or camera in self._working:
                continue
            first, count = self._frames.pop(camera, None) or (frames[0].copy(), 0)
            if not (frames == first).all():
                self._working.add(camera)
                continue
            self._frames[camera] = first, count + 1
            is_flat = (first == first[:1, :1]).all()
            if count + 1 >= (_FLAT_FRAMES if is_flat else _EQUAL_FRAMES):
                self._warnings.once(
                    "graphics",
                    f"Sensor {sensor.key!r} of {batch.behavior.key!r} sends the same picture "
                    "every time, and graphics are off. If it is a camera, the agents cannot see "
                    f"anything. Pass {option_name('graphics', True)}. "
                    "On a server, that needs Xvfb.",
                )

    def _warn_of_nan(self, behavior: BehaviorSpec, slot: int, sensor: SensorSpec) -> None:
        self._warnings.once(
            "nan",
            f"Sensor {sensor.key!r} of {behavior.key!r} sent NaN for slot {slot}. The env returns "
            "it unchanged. unity_gym's trainers leave such steps out, and others fail on them. "
            "Look for a division by zero in the game.",
        )


def _has_nan(values: NDArray[Any]) -> bool:
    # argmax finds the first NaN, in one pass and with no temporary array.
    return values.dtype.kind == "f" and values.size > 0 and math.isnan(values.item(values.argmax()))

"""Warnings about observations that would spoil training without a word."""

import math
from typing import Any

from numpy.typing import NDArray

from unity_gym._episodes import Turn
from unity_gym._specs import BehaviorSpec, SensorSpec
from unity_gym._warnings import Warnings


class SensorAlarms:
    """Looks at every observation of one player, and changes none."""

    def __init__(self, warnings: Warnings) -> None:
        self._warnings = warnings

    def check(self, turn: Turn) -> None:
        """Warn, once for each env, of NaN."""
        if "nan" in self._warnings:
            return
        for batch in turn.decisions:
            for sensor, values in zip(batch.behavior.sensors, batch.observations, strict=True):
                if _has_nan(values):
                    row = next(row for row, agent in enumerate(values) if _has_nan(agent))
                    self._warn_of_nan(batch.behavior, batch.slots[row], sensor)
        for ending in turn.endings:
            for sensor, values in zip(ending.behavior.sensors, ending.observation, strict=True):
                if _has_nan(values):
                    self._warn_of_nan(ending.behavior, ending.slot, sensor)

    def _warn_of_nan(self, behavior: BehaviorSpec, slot: int, sensor: SensorSpec) -> None:
        self._warnings.once(
            "nan",
            f"Sensor {sensor.key!r} of {behavior.key!r} sent NaN for slot {slot}. It is passed on "
            "as it is, and will spoil training: look for a division by zero in the game.",
        )


def _has_nan(values: NDArray[Any]) -> bool:
    # argmax finds the first NaN, in one pass and with no temporary array.
    return values.dtype.kind == "f" and values.size > 0 and math.isnan(values.item(values.argmax()))

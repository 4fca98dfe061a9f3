"""Our specs and records, in the conventions of `mlagents_envs`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym import _specs
from unity_gym._ticks import Records
from unity_gym.compat.mlagents_envs.base_env import (
    ActionSpec,
    BehaviorSpec,
    DecisionSteps,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
    TerminalSteps,
)


class BehaviorConverter:
    """Converts one behavior's records.

    Attributes:
        behavior: Our spec.
        spec: The same for the caller.
    """

    def __init__(
        self, behavior: _specs.BehaviorSpec, is_channels_first: Callable[[_specs.SensorSpec], bool]
    ) -> None:
        self.behavior = behavior
        self._channels_first = list(map(is_channels_first, behavior.sensors))
        self.spec = BehaviorSpec(
            list(map(_observation_spec, behavior.sensors, self._channels_first)),
            ActionSpec(behavior.actions.continuous, behavior.actions.branches),
        )

    def steps(self, records: Records | None) -> tuple[DecisionSteps, TerminalSteps]:
        """Return the decisions and the episode ends, in new arrays."""
        if records is None:
            return DecisionSteps.empty(self.spec), TerminalSteps.empty(self.spec)
        deciding, ends = ~records.done, records.done
        forbidden = [~records.masks[deciding, each] for each in self.behavior.actions.branch_slices]
        masks = forbidden if forbidden and deciding.any() else None
        return (
            DecisionSteps(action_mask=masks, **self._columns(records, deciding)),
            TerminalSteps(interrupted=records.truncated[ends], **self._columns(records, ends)),
        )

    def _columns(self, records: Records, rows: NDArray[np.bool_]) -> dict[str, Any]:
        sensors = (sensor[rows] for sensor in records.observations)
        return {
            "obs": list(map(_floats, sensors, self._channels_first)),
            "reward": records.rewards[rows].astype(np.float32),
            "agent_id": records.ids[rows],
            "group_id": records.group_ids[rows],
            "group_reward": records.group_rewards[rows].astype(np.float32),
        }


def _observation_spec(sensor: _specs.SensorSpec, is_channels_first: bool) -> ObservationSpec:
    shape = (sensor.shape[2], *sensor.shape[:2]) if is_channels_first else sensor.shape
    properties = tuple(map(DimensionProperty, sensor.dimension_properties or [0] * len(shape)))
    return ObservationSpec(shape, properties, ObservationType(int(sensor.is_goal)), sensor.name)


def _floats(values: NDArray[Any], is_channels_first: bool) -> NDArray[np.float32]:
    ordered = values.transpose(0, 3, 1, 2) if is_channels_first else values
    floats = np.ascontiguousarray(ordered, np.float32)
    if values.dtype == np.uint8:
        floats /= 255
    return floats

"""Converts between a demo's spaces and Unity's sensors and actions."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from unity_gym._spaces import ActionFormat, ObservationFormat
from unity_gym._specs import ActionSpec, SensorSpec, sensor_keys
from unity_gym._ticks import Actions, Observations


def sensors_of(space: spaces.Space[Any]) -> tuple[SensorSpec, ...]:
    """Return the sensors that have this space, or raise `ValueError` if no file can hold it."""
    boxes = dict(space.spaces) if isinstance(space, spaces.Dict) else {"obs_0": space}
    if isinstance(space, spaces.Dict) and (len(boxes) < 2 or sensor_keys([*boxes]) != [*boxes]):
        raise ValueError(
            f"A .demo file cannot store the observation keys {[*boxes]}. For one sensor, use a "
            f"Box. For several, use a Dict with keys such as {sensor_keys([*boxes])}."
        )
    sensors = []
    for position, (key, box) in enumerate(boxes.items()):
        if not isinstance(box, spaces.Box) or not (
            (box.dtype == np.float32 and 1 <= len(box.shape) <= 3)
            or (box.dtype == np.uint8 and len(box.shape) == 3 and all(box.shape))
        ):
            raise ValueError(
                f"A demonstration cannot hold the observation {box}. A sensor must be a float32 "
                "Box with 1 to 3 dimensions, or a uint8 Box of shape (height, width, channel)."
            )
        sensors.append(SensorSpec(key, key, position, box.shape, np.dtype(box.dtype)))
    return tuple(sensors)


def action_spec_for(space: spaces.Space[Any]) -> ActionSpec:
    """Return the actions that have this space, or raise `ValueError` if none do."""
    continuous, branches = 0, list[int]()
    for part in space.spaces.values() if isinstance(space, spaces.Dict) else [space]:
        if isinstance(part, spaces.Box):
            continuous = part.low.size
        elif isinstance(part, spaces.Discrete):
            branches = [int(part.n)]
        elif isinstance(part, spaces.MultiDiscrete):
            branches = part.nvec.ravel().tolist()
    spec = ActionSpec(continuous, tuple(branches))
    if (nearest := ActionFormat(spec).space) != space:
        raise ValueError(
            f"A Unity behavior cannot have the action space {space}. The closest one that it can "
            f"have is {nearest}."
        )
    return spec


def out_of_range_warning(actions: Actions, spec: ActionSpec) -> str | None:
    """Return a warning if a choice is out of range. Unity records whatever a heuristic gives it."""
    if ((actions.discrete >= 0) & (actions.discrete < np.array(spec.branches))).all():
        return None
    return (
        f"has choices outside its branches, whose sizes are {list(spec.branches)}. They are kept "
        "as they are."
    )


def sensor_values(observation: Any, env_format: ObservationFormat) -> Observations:
    """Return a copy of what each sensor saw, from one agent's observation in a Gymnasium env."""
    sensors = env_format.sensors
    if not env_format.is_flat:
        parts = [observation] if len(sensors) == 1 else [observation[s.key] for s in sensors]
        return tuple(np.array(part) for part in parts)
    ends = np.cumsum([math.prod(sensor.shape) for sensor in sensors], dtype=int)
    # Rounding undoes the division by 255 exactly, for each of the 256 values.
    return tuple(
        (np.rint(part * 255) if s.dtype == np.uint8 else part).astype(s.dtype).reshape(s.shape)
        for s, part in zip(sensors, np.split(observation, ends), strict=False)
    )


def branch_masks(flat: NDArray[np.bool_], env_format: ActionFormat) -> NDArray[np.bool_]:
    """Return Unity's branches side by side, from one agent's flat mask in an env."""
    if not env_format.joins_branches:
        return flat
    joint = flat.reshape(env_format.spec.branches)
    axes = set(range(joint.ndim))
    return np.concatenate([joint.any(axis=tuple(axes - {axis})) for axis in sorted(axes)])

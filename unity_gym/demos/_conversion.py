"""Converts between a demo's spaces and Unity's sensors and actions."""

from typing import Any

import numpy as np
from gymnasium import spaces

from unity_gym._spaces import ActionFormat
from unity_gym._specs import ActionSpec, SensorSpec, sensor_keys
from unity_gym._ticks import Actions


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

"""Several agents' observations as one global state."""

from collections.abc import Mapping, Sequence

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from unity_gym._spaces.observations import ObservationFormat
from unity_gym._specs import SensorSpec
from unity_gym._ticks import Observations


class StateFormat:
    """One flat Box, in which each agent has a fixed range for its flattened observation."""

    def __init__(self, sensors: Mapping[str, Sequence[SensorSpec]]) -> None:
        shared = {own: ObservationFormat(own, flatten=True) for own in map(tuple, sensors.values())}
        self._parts: dict[str, tuple[ObservationFormat, slice]] = {}
        lows, highs, start = [], [], 0
        for name, own in sensors.items():
            form = shared[tuple(own)]
            assert isinstance(form.space, spaces.Box)
            lows.append(form.space.low)
            highs.append(form.space.high)
            self._parts[name] = form, slice(start, start + form.space.low.size)
            start += form.space.low.size
        self.space = spaces.Box(np.concatenate(lows), np.concatenate(highs), dtype=np.float32)

    def join(self, observations: Mapping[str, Observations]) -> NDArray[np.float32]:
        """Return a new array, with zeros for the agents that are not in `observations`."""
        state = np.zeros(self.space.shape, np.float32)
        for name, observation in observations.items():
            form, place = self._parts[name]
            state[place] = form.single(observation)
        return state

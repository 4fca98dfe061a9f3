"""A brain of API-1 to API-11, which has one vector and some cameras in place of sensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._connection.protocol import image_files, images
from unity_gym._connection.protocol.limits import (
    check_declared_floats,
    check_image_bytes,
    checked_action_spec,
)
from unity_gym._connection.protocol.records import select_sensors
from unity_gym._options import DecodingOptions
from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
from unity_gym._ticks import Observations
from unity_gym.errors import ProtocolError


@dataclass(frozen=True)
class Brain:
    """What a player says of a brain."""

    name: str
    is_external: bool  # Python chooses its actions
    vector_size: int  # or the number of states
    stack: int
    has_discrete_state: bool
    cameras: tuple[tuple[int, int, int], ...]  # height, width, channels
    action_sizes: tuple[int, ...]
    has_discrete_actions: bool
    memory_size: int = 0  # where it is fixed


class BrainReader:
    """Makes sensors of a brain's vector and cameras, in that order."""

    def __init__(self, brain: Brain, decoding: DecodingOptions) -> None:
        sides = [side for camera in brain.cameras for side in camera]
        if min(brain.vector_size, brain.stack, brain.memory_size, *(s - 1 for s in sides)) < 0:
            raise ProtocolError(f"The player declares impossible sizes: {brain}.")
        label, vector = f"Brain {brain.name!r}", (brain.stack, brain.vector_size)
        check_declared_floats(label, vector, decoding.max_message_bytes)
        for camera in brain.cameras:
            check_image_bytes(f"A camera of {brain.name!r}", 1, camera, decoding.max_image_bytes)
        self._max_image_bytes = decoding.max_image_bytes
        self.brain = brain
        self._first_camera = 1 if brain.vector_size and brain.stack else 0
        if brain.has_discrete_actions:
            actions = ActionSpec(branches=brain.action_sizes)
        else:
            actions = ActionSpec(continuous=sum(brain.action_sizes[:1]))
        whole = BehaviorSpec(brain.name, self._sensors(), checked_action_spec(brain.name, actions))
        self.behavior = select_sensors([whole], {}, decoding.sensors)[brain.name]

    def observations(
        self, agents: int, vectors: NDArray[np.float32], pictures: Sequence[Sequence[bytes]]
    ) -> Observations:
        """Return the chosen sensors' arrays, from all the floats and each camera's images."""
        return tuple(
            self._vectors(sensor, agents, vectors)
            if sensor.position < self._first_camera
            else self._pictures(sensor, pictures[sensor.position - self._first_camera])
            for sensor in self.behavior.sensors
        )

    def _sensors(self) -> tuple[SensorSpec, ...]:
        brain = self.brain
        forms: list[tuple[tuple[int, ...], type, int]] = []
        if self._first_camera and brain.has_discrete_state:
            forms.append(((brain.stack,) if brain.stack > 1 else (), np.int64, brain.vector_size))
        elif self._first_camera:
            forms.append(((brain.vector_size * brain.stack,), np.float32, 0))
        forms += [(camera, np.uint8, 0) for camera in brain.cameras]
        return tuple(
            SensorSpec("", f"obs_{position}", position, shape, np.dtype(dtype), states=states)
            for position, (shape, dtype, states) in enumerate(forms)
        )

    def _vectors(self, sensor: SensorSpec, agents: int, floats: NDArray[Any]) -> NDArray[Any]:
        if floats.size != agents * (sensor.shape[0] if sensor.shape else 1):
            raise ProtocolError(
                f"Brain {self.brain.name!r} has observations of shape {sensor.shape}, but sent "
                f"{floats.size} numbers for {agents} agents."
            )
        if sensor.states and not _are_states(floats, sensor.states):
            raise ProtocolError(
                f"Brain {self.brain.name!r} has {sensor.states} states, but sent {floats}."
            )
        return floats.reshape(agents, *sensor.shape).astype(sensor.dtype)

    def _pictures(self, sensor: SensorSpec, files: Sequence[bytes]) -> NDArray[np.uint8]:
        label = f"Camera {sensor.key!r} of {self.brain.name!r}"
        check_image_bytes(label, len(files), sensor.shape, self._max_image_bytes)
        try:
            return np.stack([images.decode(file, sensor.shape) for file in files])
        except image_files.BadImageError as error:
            raise ProtocolError(f"{label} sent a bad image: {error}") from None


def _are_states(floats: NDArray[Any], states: int) -> bool:
    return bool(((floats >= 0) & (floats < states)).all() and (floats == np.floor(floats)).all())

"""Sensors: each turns one of a scene's functions into an observation."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unity_gym._builtin.messages import Observation


class Sensor(Protocol):
    """One of an agent's observations."""

    def observe(self) -> Observation:
        """Take a reading. This is called once for each record."""

    def clear(self) -> None:
        """Forget earlier readings, because the end of an episode has been reported."""


class VectorSensor:
    """The last `stack` vectors from `read`, joined oldest first. Missing history is zeros."""

    def __init__(
        self, read: Callable[[], ArrayLike], *, name: str | None = None, stack: int = 1
    ) -> None:
        self._read = read
        self._name = name
        self._stack = stack
        self._frames: deque[NDArray[np.float32]] = deque(maxlen=stack)

    def observe(self) -> Observation:
        """Read a vector and push it on the stack."""
        frame = np.array(self._read(), np.float32)
        if not self._frames:
            self._frames.extend([np.zeros_like(frame)] * self._stack)
        self._frames.append(frame)

        name = self._name or f"VectorSensor_size{frame.size}"
        if self._stack > 1:
            name = f"StackingSensor_size{self._stack}_{name}"
        return Observation(name, np.concatenate(self._frames))

    def clear(self) -> None:
        """Empty the stack."""
        self._frames.clear()


class CameraSensor:
    """The picture from `render`: bytes of shape (height, width, 3), top row first."""

    def __init__(self, render: Callable[[], ArrayLike], *, name: str = "CameraSensor") -> None:
        self._render = render
        self._name = name

    def observe(self) -> Observation:
        """Take a picture."""
        return Observation(self._name, np.array(self._render(), np.uint8))

    def clear(self) -> None:
        """Do nothing: a camera keeps no history."""

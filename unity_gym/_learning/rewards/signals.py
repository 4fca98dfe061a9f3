"""All the rewards of one of our learners. Each has its own value head and discount."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from unity_gym._learning.summary_values import MeanValues


class StepBatch(NamedTuple):
    """Transitions as tensors, with sensors as they are decoded and actions as the game got them."""

    sensors: tuple[Tensor, ...]
    continuous: Tensor
    discrete: Tensor
    is_last: Tensor
    next_sensors: tuple[Tensor, ...]


class RewardSignals:
    """The game's reward, and those that networks learn.

    Attributes:
        names: Of the value heads, in the order of every array here.
        gammas: Each head's discount.
        ignores_ends: True for a reward that goes on after an episode's end, as novelty does.
        is_learned: Whether there is any beside the game's.
    """

    def __init__(self, gamma: float, strength: float) -> None:
        self._strength = strength
        self.names: tuple[str, ...] = ("extrinsic",)
        self.gammas = np.array([gamma], np.float32)
        self.ignores_ends = np.array([False])
        self.is_learned = False

    def rewards(self, game_rewards: NDArray[Any], steps: StepBatch | None) -> NDArray[np.float32]:
        """Return (n, heads), times the strengths. `steps` is needed only if `is_learned`."""
        return (self._strength * game_rewards[:, None]).astype(np.float32)

    def observe(self, sensors: tuple[Tensor, ...]) -> None:
        """Take new observations into the signals' own normalizers."""

    def update(self, steps: StepBatch, values: MeanValues) -> None:
        """Let each network learn from a minibatch, and report its losses."""

    def state(self) -> dict[str, Any]:
        """Return each network and its optimizer."""
        return {}

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned. A signal that it lacks stays new."""

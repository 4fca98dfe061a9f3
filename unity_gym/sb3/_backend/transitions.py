"""One transition at a time, in the form that a model's buffer and callbacks take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.noise import ActionNoise


@dataclass(eq=False, slots=True)
class EpisodeState:
    """What a model keeps for one agent until its episode ends."""

    noise: ActionNoise | None = None
    discounted_reward: float = 0.0


@dataclass(eq=False, slots=True)
class Transition:
    """A decision, its action, all the reward until the agent's next decision or end, and that.

    Observations are in the form that the model's buffer stores.
    """

    episode: EpisodeState
    observation: Any
    mask: NDArray[np.bool_]
    action: NDArray[Any]
    log_prob: float | None
    memory: NDArray[np.float32]  # before the decision
    next_memory: NDArray[np.float32]
    reward: float = 0.0
    episode_return: float = 0.0  # so far, like the length
    episode_length: int = 0
    next_observation: Any = None
    terminated: bool = False
    truncated: bool = False

    @property
    def is_first(self) -> bool:
        """Whether its episode begins with it."""
        return self.episode_length == 1

    @property
    def is_last(self) -> bool:
        """Whether its episode ends with it."""
        return self.terminated or self.truncated

"""An agent's episode, and the transitions that it is made of."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.noise import ActionNoise

from unity_gym.sb3._backend.actor import Actor, Memory


@dataclass(eq=False, slots=True)
class Episode:
    """What is kept for one agent, from its first decision until its episode ends.

    Attributes:
        behavior: The name under which its model was added.
        actor: Who chooses its actions: that model, or a snapshot of it.
        learns: Whether its transitions go to the model.
        open: The latest decision, until its outcome has come.
    """

    behavior: str
    actor: Actor
    learns: bool
    open: "Transition | None" = None
    memory: Memory = None
    noise: ActionNoise | None = None
    total_reward: float = 0.0
    discounted_reward: float = 0.0
    length: int = 0


@dataclass(eq=False, slots=True)
class Transition:
    """A decision, its action, all the reward until the agent's next decision or end, and that.

    Observations are in the form that the model's buffer stores.
    """

    episode: Episode
    observation: Any
    mask: NDArray[np.bool_]
    action: NDArray[Any]
    log_prob: float | None
    memory: Memory  # before the decision
    next_memory: Memory
    reward: float = 0.0
    next_observation: Any = None
    terminated: bool = False
    truncated: bool = False

    @property
    def is_last(self) -> bool:
        """Whether its episode ends with it."""
        return self.terminated or self.truncated

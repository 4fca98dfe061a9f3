"""A demonstration's steps, as one model would have seen and taken them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._learning.rewards.cloning import DemoSource
from unity_gym.demos import transitions
from unity_gym.sb3._backend.actor import Actor
from unity_gym.sb3._backend.model_env import ObservationConverter
from unity_gym.sb3._spaces import one_hots


class Demonstrations:
    """Raises `DemoError` if the source cannot be read, or does not fit the model's behavior.

    Attributes:
        actions: In the model's action space.
        masks: Each allows its step's action, since Unity lets a person take a masked one.
        starts: True at an episode's first step.
        terminated: True where the game ended the episode.
    """

    def __init__(self, source: DemoSource, model: Any, actor: Actor) -> None:
        convert = ObservationConverter(model.env)
        steps, form = transitions(source, convert.spaces), convert.spaces.actions
        self.actions = actor.in_bounds(steps.actions)
        taken = one_hots(form.from_batch(self.actions, len(steps)).discrete, form.spec.branches)
        self.masks = steps.action_masks | form.flat_masks(taken)
        self.starts, self.terminated = steps.episode_starts, steps.terminated
        self._observations = convert.wrapped(steps.observations, self.masks)
        self._actor = actor

    def __len__(self) -> int:
        return len(self.actions)

    def observations(self, rows: NDArray[np.int64]) -> Any:
        """Return these steps' observations, normalized as the model's are by now."""
        whole = self._observations
        if isinstance(whole, dict):
            return self._actor.normalized({key: part[rows] for key, part in whole.items()})
        return self._actor.normalized(whole[rows])

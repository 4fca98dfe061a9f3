"""A demonstration's steps, as one model would have seen and taken them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.interface import row_of
from unity_gym._learning.rewards.cloning import DemoSource
from unity_gym.demos import transitions
from unity_gym.sb3._backend.actor import Actor


class Demonstrations:
    """Raises `DemoError` if the source cannot be read, or does not fit the model's behavior.

    Attributes:
        actions: In the model's action space.
        masks: Each allows its step's action, since Unity lets a person take a masked one.
        starts: True at an episode's first step.
        terminated: True where the game ended the episode.
    """

    def __init__(self, source: DemoSource, actor: Actor) -> None:
        convert = actor.convert
        steps, form = transitions(source, convert.spaces), convert.spaces.actions
        self.actions = actor.in_bounds(steps.actions)
        taken = _one_hots(actor.sent(self.actions).discrete, form.spec.branches)
        self.masks = steps.action_masks | form.flat_masks(taken)
        self.starts, self.terminated = steps.episode_starts, steps.terminated
        self._observations = convert.wrapped(steps.observations, self.masks)
        self._actor = actor

    def __len__(self) -> int:
        return len(self.actions)

    def observations(self, rows: Any) -> Any:
        """Return these steps' observations, normalized as the model's are by now."""
        return self._actor.normalized(row_of(self._observations, rows))


def _one_hots(choices: NDArray[Any], branches: Sequence[int]) -> NDArray[np.bool_]:
    """Return rows of one choice for each branch, as masks that allow only those."""
    parts = [choices[:, [branch]] == np.arange(size) for branch, size in enumerate(branches)]
    return np.concatenate([np.empty((len(choices), 0), np.bool_), *parts], axis=1)

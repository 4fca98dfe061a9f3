"""A demonstration's steps, as our learners' networks take them."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._learning.row_table import join_rows, take_rows
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Observations
from unity_gym.demos._matching import matched
from unity_gym.demos._reading import read_for_scene


class Demonstration(NamedTuple):
    """A row for each step, episode after episode."""

    sensors: Observations
    masks: NDArray[np.bool_]  # each allows its step's choices: Unity lets a person take any
    continuous: NDArray[np.float32]
    discrete: NDArray[np.int64]
    terminated: NDArray[np.bool_]
    places: NDArray[np.int64]  # in the episode, from 0


def read_demonstration(path: str | os.PathLike[str], behavior: BehaviorSpec) -> Demonstration:
    """Raise `DemoError` if the file or folder cannot be read, or does not fit the behavior."""
    demo, parts = read_for_scene(path, None, behavior.actions), []
    starts = np.array([branch.start for branch in behavior.actions.branch_slices], np.int64)
    for episode in matched(demo, behavior, os.fspath(path)):
        places, masks = np.arange(len(episode.rewards)), episode.masks.copy()
        discrete = episode.actions.discrete.astype(np.int64)
        np.put_along_axis(masks, discrete + starts, True, axis=1)
        parts.append(
            Demonstration(
                take_rows(episode.observations, slice(-1)),
                *(masks, episode.actions.continuous.clip(-1, 1), discrete),
                (places == places[-1]) & episode.terminated,
                places,
            )
        )
    return join_rows(parts)

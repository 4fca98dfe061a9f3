"""Checks a demo against its own spaces, since the user may have built it by hand."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._spaces.numbers import checked_floats
from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
from unity_gym._ticks import Actions, Observations
from unity_gym.demos._conversion import action_spec_for, out_of_range_warning, sensors_of
from unity_gym.demos._demo import Demo, Episode
from unity_gym.errors import UnityWarning


@dataclass
class CheckedEpisode:
    """An `Episode` in Unity's form, with every default filled in."""

    observations: Observations
    actions: Actions
    rewards: NDArray[np.float64]
    group_rewards: NDArray[np.float64]
    masks: NDArray[np.bool_]
    terminated: bool
    truncated: bool


def checked(demo: Demo) -> tuple[BehaviorSpec, list[CheckedEpisode]]:
    """Return the demo's behavior and episodes, or raise `ValueError` for one that does not fit."""
    sensors, spec = sensors_of(demo.observation_space), action_spec_for(demo.action_space)
    episodes = []
    for number, episode in enumerate(demo.episodes):
        try:
            episodes.append(_episode(episode, sensors, spec))
        except ValueError as error:
            raise ValueError(f"Episode {number} does not fit the demo. {error}") from None
        if warning := out_of_range_warning(episodes[-1].actions, spec):
            warnings.warn(f"Episode {number} {warning}", UnityWarning, stacklevel=3)
    return BehaviorSpec(demo.behavior_name, sensors, spec), episodes


def _episode(episode: Episode, sensors: tuple[SensorSpec, ...], spec: ActionSpec) -> CheckedEpisode:
    if not (steps := len(episode.rewards)):
        raise ValueError("It has no steps. Leave it out.")
    if episode.terminated and episode.truncated:
        raise ValueError(
            "It is both terminated and truncated, and an episode in Unity ends in only one way."
        )
    keys, given = [sensor.key for sensor in sensors], episode.observations
    if len(sensors) == 1:
        given = {keys[0]: given}
    elif not isinstance(given, Mapping) or given.keys() != set(keys):
        raise ValueError(f"Expected observations as a dict of {keys}.")
    group_rewards = np.zeros(steps) if episode.group_rewards is None else episode.group_rewards
    mask_shape = steps, sum(spec.branches)
    masks = np.ones(mask_shape, np.bool_) if episode.action_masks is None else episode.action_masks
    return CheckedEpisode(
        tuple(
            _array("observations", given[s.key], (steps + 1, *s.shape), s.dtype) for s in sensors
        ),
        _actions(episode.actions, steps, spec),
        _array("rewards", episode.rewards, (steps,), np.float64),
        _array("group_rewards", group_rewards, (steps,), np.float64),
        _array("action_masks", masks, mask_shape, np.bool_),
        bool(episode.terminated),
        bool(episode.truncated),
    )


def _actions(given: Any, steps: int, spec: ActionSpec) -> Actions:
    continuous, discrete = np.empty((steps, 0), np.float32), np.empty((steps, 0), np.int32)
    floats = choices = given
    if spec.continuous and spec.branches:
        if not isinstance(given, Mapping) or given.keys() != {"continuous", "discrete"}:
            raise ValueError('Expected actions as a dict of "continuous" and "discrete".')
        floats, choices = given["continuous"], given["discrete"]
    if spec.continuous:
        continuous = checked_floats(floats, (steps, spec.continuous))
    if branches := len(spec.branches):
        shape = (steps, branches) if branches > 1 else (steps,)
        discrete = _array("discrete actions", choices, shape, np.int32).reshape(steps, branches)
    return Actions(continuous, discrete)


def _array(name: str, values: Any, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    given = np.asarray(values)
    if given.shape != shape or given.dtype.kind not in "biuf":
        raise ValueError(
            f"Expected {name} as numbers of shape {shape}, got {given.dtype} of {given.shape}."
        )
    array = given.astype(dtype, copy=False)
    if array.dtype.kind != "f" and array is not given and (array != given).any():
        raise ValueError(f"Expected {name} as {array.dtype}, which cannot hold these values.")
    return array

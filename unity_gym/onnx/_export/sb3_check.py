"""Compares an exported graph with the model's `predict`."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._spaces import ActionFormat
from unity_gym._ticks import Actions
from unity_gym.onnx._export.sb3_wrappers import Preprocessing
from unity_gym.onnx._export.trials import (
    TOLERANCE,
    Differences,
    random_masks,
    random_observations,
    trial_sizes,
)
from unity_gym.onnx._runtime.model import Model, input_name
from unity_gym.sb3._backend.unity_policy import UnityPolicy


def check(exported: Model, model: Any, preprocessing: Preprocessing) -> None:
    """Raise `ValueError` unless both act alike on random observations, each with its own memory."""
    spaces, random = preprocessing.env_spaces, np.random.default_rng(0)
    spec, sensors = spaces.actions.spec, spaces.behavior.sensors
    names = list(map(input_name, sensors))
    takes_masks = spec.branches and "action_masks" in inspect.signature(model.predict).parameters
    (steps, rows), differences = trial_sizes(exported.memory_size), Differences()
    state, memories = None, np.zeros((rows, 1, exported.memory_size), np.float32)
    for _ in range(steps):
        raw = tuple(random_observations(sensor, rows, random) for sensor in sensors)
        masks = np.ones((rows, sum(spec.branches)), np.bool_)
        if takes_masks or (preprocessing.has_masks and isinstance(model.policy, UnityPolicy)):
            masks = random_masks(spec, rows, random)
        flat_masks = spaces.actions.flat_masks(masks)
        inputs = preprocessing.apply(spaces.observations.batch(raw, rows), flat_masks)
        masking = {"action_masks": flat_masks} if takes_masks else {}
        predicted, state = model.predict(inputs, state, deterministic=True, **masking)
        expected = spaces.actions.from_batch(predicted, rows)
        actual, memories = exported.decide(names, raw, masks, memories, True, spec)

        differences.choices += _different_choices(spaces.actions, actual, expected, predicted)
        differences.add_gap(actual.continuous - expected.continuous)
        if exported.memory_size:
            differences.add_gap(memories[:, 0] - np.hstack(list(np.concatenate(state))))
    differences.check(type(model.policy).__name__, "predict")


def _different_choices(
    action_format: ActionFormat, actual: Actions, expected: Actions, predicted: NDArray[Any]
) -> int:
    differs, spec = actual.discrete != expected.discrete, action_format.spec
    if action_format.hybrid_as_box:  # squashed scores often tie at 1
        starts = [spec.continuous + branch.start for branch in spec.branch_slices]
        ours, theirs = (
            np.take_along_axis(predicted, actions.discrete + starts, 1)
            for actions in (actual, expected)
        )
        differs &= theirs - ours > TOLERANCE
    return int(differs.any(axis=1).sum())

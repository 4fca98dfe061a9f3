"""Compares an exported graph with the model's `predict`."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._spaces import ActionFormat
from unity_gym._ticks import Actions
from unity_gym.onnx._export.sb3_wrappers import Preprocessing
from unity_gym.onnx._export.trials import TOLERANCE, Differences, trials
from unity_gym.sb3._backend.model_env import through_wrappers
from unity_gym.sb3._backend.unity_policy import UnityPolicy


def check(data: bytes, model: Any, preprocessing: Preprocessing) -> None:
    """Raise `ValueError` unless both act alike on random observations, each with its own memory."""
    spaces, differences, state = preprocessing.env_spaces, Differences(), None
    parameters = inspect.signature(model.predict).parameters
    takes_masks = bool(spaces.actions.spec.branches) and "action_masks" in parameters
    masked = takes_masks or (preprocessing.has_masks and isinstance(model.policy, UnityPolicy))
    for trial in trials(data, spaces.behavior, masked=masked):
        (observations, masks), actual = trial.in_spaces(spaces), trial.actions
        inputs = through_wrappers(preprocessing.wrappers, observations, masks)
        masking = {"action_masks": masks} if takes_masks else {}
        predicted, state = model.predict(inputs, state, deterministic=True, **masking)
        expected = spaces.actions.from_batch(predicted, len(masks))
        differences.add_choices(_different_choices(spaces.actions, actual, expected, predicted))
        differences.add_gap(actual.continuous - expected.continuous)
        if trial.memories.size:
            differences.add_gap(trial.memories - np.hstack(list(np.concatenate(state))))
    differences.check(type(model.policy).__name__, "predict")


def _different_choices(
    action_format: ActionFormat, actual: Actions, expected: Actions, predicted: NDArray[Any]
) -> NDArray[np.bool_]:
    differs, spec = np.not_equal(actual.discrete, expected.discrete), action_format.spec
    if action_format.hybrid_as_box:  # squashed scores often tie at 1
        starts = [spec.continuous + branch.start for branch in spec.branch_slices]
        ours, theirs = (
            np.take_along_axis(predicted, actions.discrete + starts, 1)
            for actions in (actual, expected)
        )
        differs &= theirs - ours > TOLERANCE
    return differs

"""Compares an exported graph with the model's `predict`."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._spaces import ActionFormat
from unity_gym._specs import ActionSpec, SensorSpec
from unity_gym._ticks import Actions
from unity_gym.onnx._model import Model, input_name
from unity_gym.onnx._preprocessing import Preprocessing
from unity_gym.sb3._policy import UnityPolicy

_TRIALS = 200
_STEPS_WITH_MEMORY = 5
_TOLERANCE = 1e-3
_MOST_TIES = 2  # rounding may tip a choice between two scores that are all but equal


def check(exported: Model, model: Any, preprocessing: Preprocessing) -> None:
    """Raise `ValueError` unless both act alike on random observations, each with its own memory."""
    spaces, random = preprocessing.env_spaces, np.random.default_rng(0)
    spec, sensors = spaces.actions.spec, spaces.behavior.sensors
    names = list(map(input_name, sensors))
    takes_masks = spec.branches and "action_masks" in inspect.signature(model.predict).parameters
    steps = _STEPS_WITH_MEMORY if exported.memory_size else 1
    rows, choices, gaps = _TRIALS // steps, 0, []
    state, memories = None, np.zeros((rows, 1, exported.memory_size), np.float32)
    for _ in range(steps):
        raw = tuple(_random_observations(sensor, rows, random) for sensor in sensors)
        masks = np.ones((rows, sum(spec.branches)), np.bool_)
        if takes_masks or (preprocessing.has_masks and isinstance(model.policy, UnityPolicy)):
            masks = _random_masks(spec, rows, random)
        flat_masks = spaces.actions.flat_masks(masks)
        inputs = preprocessing.apply(spaces.observations.batch(raw, rows), flat_masks)
        masking = {"action_masks": flat_masks} if takes_masks else {}
        predicted, state = model.predict(inputs, state, deterministic=True, **masking)
        expected = spaces.actions.from_batch(predicted, rows)
        actual, memories = exported.decide(names, raw, masks, memories, True, spec)

        choices += _different_choices(spaces.actions, actual, expected, predicted)
        gaps.append(np.abs(actual.continuous - expected.continuous).max(initial=0))
        if exported.memory_size:
            gaps.append(np.abs(memories[:, 0] - np.hstack(list(np.concatenate(state)))).max())
    gap = np.max(gaps)
    if choices > _MOST_TIES or not gap <= _TOLERANCE:
        raise ValueError(
            f"{type(model.policy).__name__} cannot be exported: on {_TRIALS} random observations "
            f"the graph differs from predict in {choices} choices, and by up to {gap:.2g} in "
            "continuous actions or memory. A subclass may compute more than its layers show. "
            "Nothing was written."
        )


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
        differs &= theirs - ours > _TOLERANCE
    return int(differs.any(axis=1).sum())


def _random_masks(spec: ActionSpec, rows: int, random: np.random.Generator) -> NDArray[np.bool_]:
    masks = np.empty((rows, sum(spec.branches)), np.bool_)
    for branch in spec.branch_slices:
        draws = random.random(masks[:, branch].shape)
        masks[:, branch] = draws >= np.median(draws, axis=1, keepdims=True)
    return masks


def _random_observations(
    sensor: SensorSpec, rows: int, random: np.random.Generator
) -> NDArray[Any]:
    if sensor.dtype == np.uint8:
        return random.integers(256, size=(rows, *sensor.shape), dtype=np.uint8)
    return random.standard_normal((rows, *sensor.shape), np.float32)

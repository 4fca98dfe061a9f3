"""Builds a model's graph, checks it against `predict`, and writes it."""

import inspect
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm

from unity_gym._files import write_atomic
from unity_gym._specs import SensorSpec
from unity_gym.onnx._graph import Graph
from unity_gym.onnx._inputs import add_observations
from unity_gym.onnx._model import UNREAD_INPUTS, Model, input_name
from unity_gym.onnx._networks import head_of
from unity_gym.onnx._outputs import add_actions
from unity_gym.onnx._preprocessing import Preprocessing, preprocessing_of

_TRIALS = 200
_TOLERANCE = 1e-3
_MOST_TIES = 2  # rounding may tip a choice between two scores that are all but equal


def export_model(model: Any, path: str | os.PathLike[str], env: Any) -> None:
    """Do as `unity_gym.onnx.export` says."""
    if not isinstance(model, BaseAlgorithm):
        raise TypeError(f"export takes a Stable-Baselines3 model, not a {type(model).__name__}.")
    preprocessing, graph = preprocessing_of(model, env), Graph()
    observations = add_observations(graph, preprocessing, model.policy)
    add_actions(graph, preprocessing.env_spaces.actions, head_of(graph, model.policy, observations))
    unread = " ".join(map(input_name, preprocessing.env_spaces.behavior.skipped_sensors))
    data = graph.serialized({UNREAD_INPUTS: unread})
    _check(Model(data, "The exported model"), model, preprocessing)
    write_atomic(path, [data])


def _check(exported: Model, model: Any, preprocessing: Preprocessing) -> None:
    spaces, random = preprocessing.env_spaces, np.random.default_rng(0)
    spec, sensors = spaces.actions.spec, spaces.behavior.sensors
    raw = tuple(_random_observations(sensor, random) for sensor in sensors)
    masks, masking = np.ones((_TRIALS, sum(spec.branches)), np.bool_), {}
    if "action_masks" in inspect.signature(model.predict).parameters and spec.branches:
        for branch in spec.branch_slices:
            draws = random.random(masks[:, branch].shape)
            masks[:, branch] = draws >= np.median(draws, axis=1, keepdims=True)
        masking["action_masks"] = spaces.actions.flat_masks(masks)
    inputs = preprocessing.apply(spaces.observations.batch(raw, _TRIALS))
    predicted, _ = model.predict(inputs, deterministic=True, **masking)
    expected = spaces.actions.from_batch(predicted, _TRIALS)
    no_memory = np.empty((_TRIALS, 1, 0), np.float32)
    actual, _ = exported.decide(list(map(input_name, sensors)), raw, masks, no_memory, True)

    differs = actual.discrete != expected.discrete
    if spaces.actions.hybrid_as_box:  # squashed scores often tie at 1
        starts = [spec.continuous + branch.start for branch in spec.branch_slices]
        ours, theirs = (
            np.take_along_axis(predicted, actions.discrete + starts, 1)
            for actions in (actual, expected)
        )
        differs &= theirs - ours > _TOLERANCE
    choices = int(differs.any(axis=1).sum())
    gap = np.abs(actual.continuous - expected.continuous).max(initial=0)
    if choices > _MOST_TIES or not gap <= _TOLERANCE:
        raise ValueError(
            f"{type(model.policy).__name__} cannot be exported: on {_TRIALS} random observations "
            f"the graph differs from predict in {choices} choices, and by up to {gap:.2g} in "
            "continuous actions. A subclass may compute more than its layers show. Nothing was "
            "written."
        )


def _random_observations(sensor: SensorSpec, random: np.random.Generator) -> NDArray[Any]:
    if sensor.dtype == np.uint8:
        return random.integers(256, size=(_TRIALS, *sensor.shape), dtype=np.uint8)
    return random.standard_normal((_TRIALS, *sensor.shape), np.float32)

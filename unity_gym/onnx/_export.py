"""Builds a model's graph, and checks it against `predict`."""

import re
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from unity_gym._protocol.generations import is_before_package_3
from unity_gym.onnx._barracuda import check_nodes
from unity_gym.onnx._check import check
from unity_gym.onnx._graph import Graph
from unity_gym.onnx._inputs import add_observations
from unity_gym.onnx._model import PACKAGE, UNREAD_INPUTS, Model, input_name
from unity_gym.onnx._networks import head_of
from unity_gym.onnx._outputs import add_actions
from unity_gym.onnx._preprocessing import preprocessing_of


def model_bytes(model: Any, env: Any = None, package: str | None = None) -> bytes:
    """Return the file that `unity_gym.onnx.export` writes."""
    if not isinstance(model, BaseAlgorithm):
        raise TypeError(f"export takes a Stable-Baselines3 model, not a {type(model).__name__}.")
    if not (package is None or (isinstance(package, str) and re.match(r"\d+\.\d+\.\d", package))):
        raise ValueError(
            f'package must be the version of com.unity.ml-agents, such as "2.0.1", not {package!r}.'
        )
    preprocessing, graph = preprocessing_of(model, env), Graph()
    package = package or preprocessing.package_version
    for_barracuda = is_before_package_3(package)
    observations = add_observations(graph, preprocessing, model.policy, for_barracuda)
    add_actions(graph, preprocessing.env_spaces.actions, head_of(graph, model.policy, observations))
    if for_barracuda:
        check_nodes(graph.needed_nodes(), package)
    unread = " ".join(map(input_name, preprocessing.env_spaces.behavior.skipped_sensors))
    data = graph.serialized({UNREAD_INPUTS: unread, PACKAGE: package})
    check(Model(data, "The exported model"), model, preprocessing)
    return data

"""Builds a model's graph, and checks it against `predict`."""

from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._export.inputs import checked_package, model_file
from unity_gym.onnx._export.outputs import add_actions
from unity_gym.onnx._export.sb3_check import check
from unity_gym.onnx._export.sb3_inputs import add_observations
from unity_gym.onnx._export.sb3_networks import head_of
from unity_gym.onnx._export.sb3_wrappers import preprocessing_of


def model_bytes(model: Any, env: Any, package: str | None) -> bytes:
    """Return the file that `unity_gym.onnx.export` writes."""
    if not isinstance(model, BaseAlgorithm):
        raise TypeError(
            "export takes a Stable-Baselines3 model or a torch module, not a "
            f"{type(model).__name__}."
        )
    package = checked_package(package)
    preprocessing, graph = preprocessing_of(model, env), Graph()
    package = package or preprocessing.package_version
    observations = add_observations(graph, preprocessing, model.policy, package)
    add_actions(graph, preprocessing.env_spaces.actions, head_of(graph, model.policy, observations))
    data = model_file(graph, preprocessing.env_spaces.behavior, package)
    check(data, model, preprocessing)
    return data

"""Policies in Unity's ONNX format: into the game, and back into Python. Needs the `onnx` extra."""

import os
from typing import Any

from unity_gym._files import write_atomic

try:
    from unity_gym.onnx._policy import OnnxPolicy
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"unity_gym.onnx needs the onnx extra ({error}): pip install onnx onnxruntime"
    ) from error

__all__ = ["OnnxPolicy", "export"]

OnnxPolicy.__module__ = __name__  # which its pickles name


def export(
    model: Any, path: str | os.PathLike[str], env: Any = None, *, package: str | None = None
) -> None:
    """Write a Stable-Baselines3 model's policy as an ONNX file in Unity's model format 3.

    The graph takes Unity's raw sensors and masks, and gives Unity's actions: all that the env and
    `VecNormalize` did in between is in it. It is checked against `model.predict` first, and `path`
    is either replaced whole or left as it was.

    Args:
        model: A PPO, A2C, SAC, TD3, DQN, MaskablePPO or RecurrentPPO.
        path: The file to write.
        env: The env as it was in training, with its wrappers, open or closed. By default it is
            the model's own. A `Trainer`'s model that was loaded takes a `UnityAsyncEnv` in which
            one behavior fits it, and brings its own normalizer.
        package: The version of the game's ML-Agents package, such as `"2.0.1"`. By default it is
            that of the env's build. A file with an entity buffer is right only for packages below
            3, or only for the later ones.

    Raises:
        ValueError: There is no env, it does not fit the model, or something in either cannot be
            exported. The message names it.
    """
    from unity_gym.onnx._export import model_bytes  # it loads torch, which OnnxPolicy does without

    write_atomic(path, [model_bytes(model, env, package)])

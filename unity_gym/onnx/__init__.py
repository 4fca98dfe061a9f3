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
    model: Any,
    path: str | os.PathLike[str],
    env: Any = None,
    *,
    package: str | None = None,
    std: Any = None,
) -> None:
    """Write a Stable-Baselines3 model, or a torch module, as ONNX in Unity's model format 3.

    The graph takes Unity's raw sensors and masks, and gives Unity's actions: all that the env and
    `VecNormalize` did in between is in it. It is checked against the model first, and `path`
    is either replaced whole or left as it was.

    Args:
        model: A PPO, A2C, SAC, TD3, DQN, MaskablePPO or RecurrentPPO. Or a module from a batch
            of the env's observations, as floats, to one tensor: the continuous actions' means, and
            then the choices' logits. With an `LSTMCell`, it takes and returns its state too.
        path: The file to write.
        env: The env as it was in training, with its wrappers, open or closed. By default it is
            the model's own. A `Trainer`'s model that was loaded takes a `UnityAsyncEnv` in which
            one behavior fits it, and brings its own normalizer. A module takes any unwrapped env.
        package: The version of the game's ML-Agents package, such as `"2.0.1"`. By default it is
            that of the env's build. A file with an entity buffer is right only for packages below
            3, or only for the later ones.
        std: For a module, the standard deviation of its continuous actions. By default, no noise.

    Raises:
        ValueError: There is no env, it does not fit the model, or something in either cannot be
            exported. The message names it.
    """
    # These load torch, which OnnxPolicy does without. Only the last loads Stable-Baselines3.
    from torch import nn

    if isinstance(model, nn.Module):
        from unity_gym.onnx._module import module_bytes

        data = module_bytes(model, env, package, std)
    elif std is not None:
        raise ValueError("std is for a torch module. Leave it out: this model has its own.")
    else:
        from unity_gym.onnx._export import model_bytes

        data = model_bytes(model, env, package)
    write_atomic(path, [data])

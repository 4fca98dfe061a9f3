"""Export a trained policy as an `.onnx` model for Unity, and run such a model in Python.

This module needs the `onnx` extra.
"""

import os
from typing import Any

from unity_gym._files import write_atomic

try:
    from unity_gym.onnx._runtime.policy import OnnxPolicy
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"unity_gym.onnx needs the onnx extra ({error}): pip install onnx onnxruntime"
    ) from error

__all__ = ["OnnxPolicy", "export"]

OnnxPolicy.__module__ = __name__  # pickles store this public name


def export(
    model: Any,
    path: str | os.PathLike[str],
    env: Any = None,
    *,
    package: str | None = None,
    std: Any = None,
) -> None:
    """Save a Stable-Baselines3 model or a torch module as an `.onnx` model for Unity.

    The file has Unity's model format 3. It takes the sensors and masks as Unity has them, and
    includes all that the env and `VecNormalize` did to them, so the game needs no extra code.

    The exported model is first compared with `model` on random observations. If anything fails,
    a file that is already at `path` is not changed.

    Args:
        model: A PPO, A2C, SAC, TD3, DQN, MaskablePPO or RecurrentPPO model, or a torch module.
            A module takes a batch of the env's observations as floats, and returns one tensor.
            Each row has the means of the continuous actions, followed by the logits of the
            discrete choices. A module with an `LSTMCell` also takes and returns its state.
        path: The file to write.
        env: The env that was used in training, with its wrappers. It may be closed. The default
            is the model's own env, which a model from `load()` does not have. For a loaded model
            that a `Trainer` trained, pass a `UnityAsyncEnv` in which one behavior fits the model.
            For a torch module, pass any unity_gym env without wrappers.
        package: The version of the game's ML-Agents package, such as `"2.0.1"`. The default is
            the version in the env's build. A model with a Buffer Sensor works either in the
            packages before version 3 or in the later ones, but not in both.
        std: The standard deviation of a torch module's continuous actions: one number, or one
            for each action. By default the actions have no noise.

    Raises:
        TypeError: `model` is neither a Stable-Baselines3 model nor a torch module.
        ValueError: There is no env, the env does not fit the model, or a layer or a wrapper
            cannot be exported. The message names the cause.
    """
    # Imported late: OnnxPolicy needs no torch, and a torch module needs no Stable-Baselines3.
    from torch import nn

    if isinstance(model, nn.Module):
        from unity_gym.onnx._export.torch_module import module_bytes

        data = module_bytes(model, env, package, std)
    elif std is not None:
        raise ValueError(
            "std is only for a torch module. A Stable-Baselines3 model has its own standard "
            "deviation, so leave std out."
        )
    else:
        from unity_gym.onnx._export.sb3_model import model_bytes

        data = model_bytes(model, env, package)
    write_atomic(path, [data])

"""What `Trainer.save` writes of each model."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.save_util import recursive_getattr

from unity_gym.sb3._backend.actor import Actor
from unity_gym.sb3._backend.model_env import by_key

_COUNTERS = ("num_timesteps", "_episode_num", "_n_updates", "_n_calls", "exploration_rate")
_REPLAY_COLUMNS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


def weights_state(actor: Actor, model: Any) -> dict[str, Any]:
    """Return what a model needs to act."""
    return {
        "spaces": _spaces_of(model),
        "parameters": {"policy": model.policy.state_dict()},
        "normalizer": actor.normalizer_state(),
    }


def model_state(actor: Actor, model: Any) -> dict[str, Any]:
    """Return all that a model has learned."""
    return {
        **weights_state(actor, model),
        "parameters": model.get_parameters(),
        "tensors": {name: tensor.detach() for name, tensor in _tensors_of(model).items()},
        "counters": {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)},
        "episodes": list(model.ep_info_buffer or ()),
        "replay": {
            # Oldest first, so that a buffer of another size keeps the newest.
            name: torch.from_numpy(np.roll(rows[: buffer.size()], -buffer.pos, axis=0))
            for buffer in filter(None, [getattr(model, "replay_buffer", None)])
            for name, rows in _replay_columns(buffer).items()
        },
    }


def load_weights(actor: Actor, model: Any, state: Mapping[str, Any]) -> None:
    """Take over what `weights_state` returned, or raise `ValueError` if the model is another."""
    if state["spaces"] != _spaces_of(model):
        raise ValueError(
            f"Its sensors or actions have changed, from {state['spaces']} to {_spaces_of(model)}."
        )
    weights = state["parameters"]["policy"]
    if tensor_shapes(weights) != tensor_shapes(model.policy.state_dict()):
        raise ValueError("It was saved with another algorithm or other network sizes.")
    actor.load_state((weights, state["normalizer"]))


def load_model_state(actor: Actor, model: Any, state: Mapping[str, Any]) -> None:
    """Do the same with all that `model_state` returned."""
    load_weights(actor, model, state)
    model.set_parameters(state["parameters"], device=model.device)
    for name, tensor in _tensors_of(model).items():
        tensor.data.copy_(state["tensors"][name])
    vars(model).update(state["counters"])
    model.ep_info_buffer = deque(state["episodes"], model._stats_window_size)
    model.ep_success_buffer = deque(maxlen=model._stats_window_size)
    if buffer := getattr(model, "replay_buffer", None):
        for name, rows in _replay_columns(buffer).items():
            saved = state["replay"][name][-buffer.buffer_size :]
            rows[: len(saved)] = saved.numpy()
        buffer.pos, buffer.full = len(saved) % buffer.buffer_size, len(saved) == buffer.buffer_size


def tensor_shapes(weights: Mapping[str, torch.Tensor]) -> dict[str, torch.Size]:
    """Return what must be equal for one network to take another's weights."""
    return {name: tensor.shape for name, tensor in weights.items()}


def _spaces_of(model: Any) -> str:
    shapes = {key: space.shape for key, space in by_key(model.observation_space).items()}
    return f"{shapes.get('', shapes)} and {model.action_space}"


def _tensors_of(model: Any) -> dict[str, torch.Tensor]:
    """Return those that belong to no network, such as SAC's entropy coefficient."""
    found = {name: recursive_getattr(model, name) for name in model._get_torch_save_params()[1]}
    return {name: tensor for name, tensor in found.items() if tensor is not None}


def _replay_columns(buffer: Any) -> dict[str, Any]:
    return {
        f"{name} {key}": rows
        for name in _REPLAY_COLUMNS
        for key, rows in by_key(getattr(buffer, name)).items()
    }

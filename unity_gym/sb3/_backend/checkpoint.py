"""The file of `Trainer.save`. It has only tensors and plain values, so loading runs no code."""

import os
import pickle
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.save_util import recursive_getattr

from unity_gym._files import expanded_path, open_atomic
from unity_gym.sb3._backend.learners import Learner
from unity_gym.sb3._backend.model_env import by_key

_FORMAT = 1
_COUNTERS = ("num_timesteps", "_episode_num", "_n_updates", "_n_calls", "exploration_rate")
_REPLAY_COLUMNS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


def write_checkpoint(path: str | os.PathLike[str], state: Mapping[str, Any]) -> None:
    """Write the file whole or not at all."""
    with open_atomic(path) as file:
        torch.save({"format": _FORMAT, **state}, file)


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return what was written, or raise `ValueError`."""
    with expanded_path(path).open("rb") as file:
        try:
            state = torch.load(file, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            state = None
    if not isinstance(state, dict) or "format" not in state:
        raise ValueError(
            f"{os.fspath(path)!r} was not written by Trainer.save, or is damaged. For a model's "
            "own archive, use trainer.add(PPO.load(path))."
        )
    if state["format"] != _FORMAT:
        raise ValueError(f"{os.fspath(path)!r} is from a newer unity_gym. Upgrade unity_gym.")
    return state


def weights_state(learner: Learner) -> dict[str, Any]:
    """Return what a model needs to act."""
    return {
        "spaces": _spaces_of(learner.model),
        "parameters": {"policy": learner.model.policy.state_dict()},
        "normalizer": learner.actor.normalizer_state(),
    }


def learner_state(learner: Learner) -> dict[str, Any]:
    """Return all that a model has learned."""
    model = learner.model
    return {
        **weights_state(learner),
        "parameters": model.get_parameters(),
        "tensors": {name: tensor.detach() for name, tensor in _tensors_of(model).items()},
        "counters": {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)},
        "episodes": list(model.ep_info_buffer or ()),
        "signals": learner.signals.state() if learner.signals else {},
        "cloning": learner.cloner.optimizer.state_dict() if learner.cloner else None,
        "replay": {
            # Oldest first, so that a buffer of another size keeps the newest.
            name: torch.from_numpy(np.roll(rows[: buffer.size()], -buffer.pos, axis=0))
            for buffer in filter(None, [getattr(model, "replay_buffer", None)])
            for name, rows in _replay_columns(buffer).items()
        },
    }


def load_weights(learner: Learner, state: Mapping[str, Any]) -> None:
    """Take over what `weights_state` returned, or raise `ValueError` if the model is another."""
    model = learner.model
    if state["spaces"] != _spaces_of(model):
        raise ValueError(
            f"Its sensors or actions have changed, from {state['spaces']} to {_spaces_of(model)}."
        )
    shapes, saved_shapes = (
        {name: tensor.shape for name, tensor in each["policy"].items()}
        for each in (model.get_parameters(), state["parameters"])
    )
    if shapes != saved_shapes:
        raise ValueError("It was saved with another algorithm or other network sizes.")
    learner.actor.load_normalizer_state(state["normalizer"])
    model.policy.load_state_dict(state["parameters"]["policy"])


def load_learner_state(learner: Learner, state: Mapping[str, Any]) -> None:
    """Do the same with all that `learner_state` returned."""
    model = learner.model
    load_weights(learner, state)
    model.set_parameters(state["parameters"], device=model.device)
    for name, tensor in _tensors_of(model).items():
        tensor.data.copy_(state["tensors"][name])
    if learner.signals:
        learner.signals.load_state(state.get("signals", {}))
    if learner.cloner and state.get("cloning"):
        learner.cloner.optimizer.load_state_dict(state["cloning"])
    vars(model).update(state["counters"])
    model.ep_info_buffer = deque(state["episodes"], model._stats_window_size)
    model.ep_success_buffer = deque(maxlen=model._stats_window_size)
    if buffer := getattr(model, "replay_buffer", None):
        for name, rows in _replay_columns(buffer).items():
            saved = state["replay"][name][-buffer.buffer_size :]
            rows[: len(saved)] = saved.numpy()
        buffer.pos, buffer.full = len(saved) % buffer.buffer_size, len(saved) == buffer.buffer_size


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

"""What `Trainer.save` writes of each model."""

import os
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.save_util import recursive_getattr

from unity_gym._learning.checkpoint_file import load_tensors, save_tensors
from unity_gym.sb3._backend.actor import Actor
from unity_gym.sb3._backend.cloner import Cloner
from unity_gym.sb3._backend.model_env import by_key
from unity_gym.sb3._backend.signals import Signals

_FORMAT = 1
_COUNTERS = ("num_timesteps", "_episode_num", "_n_updates", "_n_calls", "exploration_rate")
_REPLAY_COLUMNS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


def write_checkpoint(path: str | os.PathLike[str], state: Mapping[str, Any]) -> None:
    """Write the file whole or not at all."""
    save_tensors(path, {"format": _FORMAT, **_with_snapshots(state, lambda s: (s[0], *s[1]))})


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return what was written, or raise `ValueError`."""
    state = load_tensors(path)
    if "behaviors" in state:
        raise ValueError(
            f"{os.fspath(path)!r} is a checkpoint of unity-gym train, whose networks are not "
            "Stable-Baselines3's. Go on from it with unity-gym train --initialize-from."
        )
    if "format" not in state:
        raise ValueError(
            f"{os.fspath(path)!r} was not written by Trainer.save, or is damaged. For a model's "
            "own archive, use trainer.add(PPO.load(path))."
        )
    if state["format"] != _FORMAT:
        raise ValueError(f"{os.fspath(path)!r} is from a newer unity_gym. Upgrade unity_gym.")
    return _with_snapshots(state, lambda snapshot: (snapshot[0], snapshot[1:]))


def weights_state(actor: Actor, model: Any) -> dict[str, Any]:
    """Return what a model needs to act."""
    return {
        "spaces": _spaces_of(model),
        "parameters": {"policy": model.policy.state_dict()},
        "normalizer": actor.normalizer_state(),
    }


def learner_state(
    actor: Actor, model: Any, signals: Signals | None, cloner: Cloner | None
) -> dict[str, Any]:
    """Return all that a model has learned."""
    return {
        **weights_state(actor, model),
        "parameters": model.get_parameters(),
        "tensors": {name: tensor.detach() for name, tensor in _tensors_of(model).items()},
        "counters": {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)},
        "episodes": list(model.ep_info_buffer or ()),
        "signals": signals.state() if signals else {},
        "cloning": cloner.optimizer.state_dict() if cloner else None,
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
    shapes, saved_shapes = (
        {name: tensor.shape for name, tensor in each["policy"].items()}
        for each in (model.get_parameters(), state["parameters"])
    )
    if shapes != saved_shapes:
        raise ValueError("It was saved with another algorithm or other network sizes.")
    actor.load_state((state["parameters"]["policy"], state["normalizer"]))


def load_learner_state(
    actor: Actor,
    model: Any,
    signals: Signals | None,
    cloner: Cloner | None,
    state: Mapping[str, Any],
) -> None:
    """Do the same with all that `learner_state` returned."""
    load_weights(actor, model, state)
    model.set_parameters(state["parameters"], device=model.device)
    for name, tensor in _tensors_of(model).items():
        tensor.data.copy_(state["tensors"][name])
    if signals:
        signals.load_state(state.get("signals", {}))
    if cloner and state.get("cloning"):
        cloner.optimizer.load_state_dict(state["cloning"])
    vars(model).update(state["counters"])
    model.ep_info_buffer = deque(state["episodes"], model._stats_window_size)
    model.ep_success_buffer = deque(maxlen=model._stats_window_size)
    if buffer := getattr(model, "replay_buffer", None):
        for name, rows in _replay_columns(buffer).items():
            saved = state["replay"][name][-buffer.buffer_size :]
            rows[: len(saved)] = saved.numpy()
        buffer.pos, buffer.full = len(saved) % buffer.buffer_size, len(saved) == buffer.buffer_size


def _with_snapshots(state: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Change each snapshot. The file has its Elo, weights and normalizer in one tuple."""
    if "self_play" not in state:
        return dict(state)
    sides = {
        name: {**side, "snapshots": list(map(change, side["snapshots"]))}
        for name, side in state["self_play"]["sides"].items()
    }
    return {**state, "self_play": {**state["self_play"], "sides": sides}}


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

"""Writes a whole rollout into an on-policy model's buffer. Its own `add` takes one row a call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from unity_gym.sb3._backend.actor import Actor
from unity_gym.sb3._backend.model_env import by_key
from unity_gym.sb3._backend.transitions import Transition

# sb3-contrib starts a sequence wherever `episode_starts` is not 0, and multiplies the stored memory
# by 1 minus that. So this value starts a sequence in mid-episode, and keeps its memory.
_CONTINUES = 1e-30
_MEMORY_COLUMNS = ("hidden_states_pi", "cell_states_pi", "hidden_states_vf", "cell_states_vf")


def check_stock_buffer(buffer: Any) -> None:
    """Raise `ValueError` for a buffer with an `add` of its own, which would not be called."""
    if not buffer.add.__module__.startswith(("stable_baselines3.", "sb3_contrib.")):
        raise ValueError(
            f"Trainer fills a rollout buffer without calling add(), and {type(buffer).__name__} "
            "has an add() of its own. Leave rollout_buffer_class out."
        )


def fill_buffer(
    buffer: Any,
    actor: Actor,
    transitions: Sequence[Transition],
    starts: NDArray[np.bool_],
    rewards: NDArray[np.float64],
    values: NDArray[np.float32],
) -> None:
    """Replace the buffer's rows, and compute advantages that stop at each of `starts`."""
    columns: dict[str, Any] = {"rewards": rewards, "values": values, "episode_starts": starts}
    columns["actions"] = [each.action for each in transitions]
    columns["log_probs"] = [each.log_prob for each in transitions]
    if actor.takes_masks and transitions[0].mask.size:
        columns["action_masks"] = [each.mask for each in transitions]
    if actor.is_recurrent:
        states = actor.lstm_states([each.memory for each in transitions])
        for name, state in zip(_MEMORY_COLUMNS, (*states.pi, *states.vf), strict=True):
            columns[name] = state.transpose(0, 1).numpy(force=True)

    buffer.reset()
    for name, rows in columns.items():
        stored = getattr(buffer, name)
        stored[:] = np.reshape(rows, stored.shape)
    for key, stored in by_key(buffer.observations).items():
        for place, each in enumerate(transitions):  # stacking would hold all images twice
            stored[place] = each.observation[key] if key else each.observation
    buffer.pos, buffer.full = len(transitions), True

    buffer.compute_returns_and_advantage(torch.zeros(1), dones=np.ones(1, np.bool_))
    if actor.is_recurrent:
        continues = starts & [not each.is_first for each in transitions]
        buffer.episode_starts[continues] = _CONTINUES

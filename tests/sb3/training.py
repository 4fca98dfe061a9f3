"""Ways to see what a trainer gives its models."""

from typing import NamedTuple

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger

TINY = {"policy_kwargs": {"net_arch": [8]}, "seed": 0}
FROZEN = {**TINY, "learning_rate": 0}


class Stored(NamedTuple):
    """One transition, of scenes whose agents observe one number."""

    before: float
    after: float
    reward: float
    outcome: str  # "asks", "terminated" or "truncated"


def replayed(model):
    """Return the transitions in a model's replay buffer, and their actions."""
    buffer = model.replay_buffer
    columns = buffer.observations, buffer.next_observations, buffer.rewards
    before, after, rewards, dones, timeouts, actions = (
        column[: buffer.size()].ravel().tolist()
        for column in (*columns, buffer.dones, buffer.timeouts, buffer.actions)
    )
    outcomes = [
        "truncated" if cut else "terminated" if done else "asks"
        for done, cut in zip(dones, timeouts, strict=True)
    ]
    return list(map(Stored, before, after, rewards, outcomes)), actions


class Rollouts(BaseCallback):
    """Keeps a copy of each rollout buffer, and whatever `inspect(model)` returns just then."""

    def __init__(self, inspect=lambda model: None):
        super().__init__()
        self.buffers, self.findings, self._inspect = [], [], inspect

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        arrays = vars(self.model.rollout_buffer).items()
        self.buffers.append({k: v.copy().squeeze() for k, v in arrays if type(v) is np.ndarray})
        self.findings.append(self._inspect(self.model))


class _Entries(list, KVWriter):
    def write(self, values, excluded, step=0):
        self.append({**values, "step": step})


def log_of(model):
    """Return a list that gains each entry of the model's log."""
    model.set_logger(Logger(None, [entries := _Entries()]))
    return entries

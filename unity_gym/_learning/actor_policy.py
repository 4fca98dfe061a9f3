"""An `Actor` as a policy of the training loop: arrays in, arrays out."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unity_gym._learning.learner import Choice, Decisions, Policy
from unity_gym._learning.networks import Actor
from unity_gym._learning.row_table import map_arrays


class ActorPolicy(Policy):
    """Its notes are the continuous actions as they were drawn, and the log-probabilities.

    Args:
        generator: Draws the actions, and is on the actor's device.
        deterministic: Take the most likely actions.
    """

    def __init__(self, actor: Actor, generator: torch.Generator, deterministic: bool) -> None:
        self.actor, self.memory_size = actor, actor.spec.memory_size
        self._generator, self._deterministic = generator, deterministic
        self._device = actor.head.linear.weight.device

    @torch.inference_mode()
    def act(self, decisions: Decisions) -> Choice:
        policy, memories = self.actor(*as_tensors(decisions[:3], self._device))
        drawn, discrete = policy.mode() if self._deterministic else policy.sample(self._generator)
        return Choice(
            as_array(self.actor.env_actions(drawn)),
            as_array(discrete).astype(np.int32),
            as_array(memories),
            (as_array(drawn), as_array(policy.log_probs(drawn, discrete))),
        )

    def frozen(self) -> "ActorPolicy":
        """Return a copy that stays as this one is now."""
        actor = copy.deepcopy(self.actor).requires_grad_(False)
        return ActorPolicy(actor, self._generator, self._deterministic)

    def state(self) -> Any:
        return self.actor.state_dict()

    def load_state(self, state: Any) -> None:
        self.actor.load_state_dict(state)


def as_tensors(arrays: Any, device: torch.device) -> Any:
    """Return nested tuples of arrays as tensors. On the CPU they share their memory."""
    return map_arrays(lambda array: torch.as_tensor(array, device=device), arrays)


def as_array(tensor: Tensor) -> Any:
    """Return a tensor from any device as an array."""
    return tensor.numpy(force=True)

"""The networks of SAC (Haarnoja and others, 2018): an actor, twin Q networks, and their targets."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from unity_gym._learning.networks.actor import Actor
from unity_gym._learning.networks.body import Body
from unity_gym._learning.networks.encoder import Features, SensorEncoder
from unity_gym._learning.networks.layers import value_heads
from unity_gym._learning.networks.spec import NetworkSpec


class QNetwork(nn.Module):
    """Continuous actions are among its inputs, and each discrete choice has an output."""

    def __init__(self, spec: NetworkSpec, heads: int) -> None:
        super().__init__()
        self._shape = heads, max(1, sum(spec.actions.branches))
        self._memory_size = spec.memory_size
        self.encoder = SensorEncoder(spec)
        self.body = Body(spec, self.encoder.size + spec.actions.continuous, self.encoder.goal_size)
        self.heads = value_heads(self.body.size, *self._shape)

    def forward(self, features: Features, continuous: Tensor, length: int) -> Tensor:
        """Return (n, heads, choices or 1). Each sequence of `length` rows starts with no memory."""
        memories = continuous.new_zeros(len(continuous) // length, self._memory_size)
        outputs, _ = self.body(features.beside([continuous]), memories, length)
        values: Tensor = self.heads(outputs).view(-1, *self._shape)
        return values


class SoftActorCritic(nn.Module):
    """All of them read the actor's normalizer.

    Attributes:
        critics: The two Q networks.
        targets: Their moving averages.
        log_alphas: The log of the entropy's weight: for the continuous actions, and each branch.
    """

    def __init__(self, spec: NetworkSpec, value_names: Sequence[str], alpha: float) -> None:
        super().__init__()
        self.spec, self.value_names = spec, tuple(value_names)
        self.actor = Actor(spec)
        self.critics = nn.ModuleList(QNetwork(spec, len(value_names)) for _ in range(2))
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self.log_alphas = nn.Parameter(
            torch.full([1 + len(spec.actions.branches)], math.log(alpha))
        )
        self._pairs = list(self.targets.parameters()), list(self.critics.parameters())

    @torch.no_grad()
    def move_targets(self, tau: float) -> None:
        """Move each target's weights this share of the way to its critic's."""
        for target, weight in zip(*self._pairs, strict=True):
            target.lerp_(weight, tau)

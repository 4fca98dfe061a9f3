"""A dense layer whose weights are made from the goal (Ha and others, 2016)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unity_gym._learning.networks.layers import dense_layers, layer_norm, linear

_HIDDEN_LAYERS = 2
_MOST_DISTINCT_GOALS = 32  # for more, it is cheaper to make each row's weights


class HyperLayer(nn.Module):
    """A dense layer with Swish. Only its bias is the same for all goals.

    Attributes:
        embedding: The hypernetwork's hidden layers.
        weights: Its last layer, which gives a flat matrix of (inputs, units).
    """

    def __init__(self, inputs: int, units: int, goal_size: int) -> None:
        super().__init__()
        self.inputs, self.units = inputs, units
        self.embedding = dense_layers(goal_size, units, _HIDDEN_LAYERS).append(layer_norm(units))
        self.weights = linear(units, inputs * units, std=0)
        bound = (units * inputs) ** -0.5
        nn.init.uniform_(self.weights.weight, -bound, bound)
        self.bias = nn.Parameter(torch.zeros(units))

    def forward(self, features: Tensor, goals: Tensor) -> Tensor:
        """Return the (n, units) outputs for (n, inputs) features and (n, goal_size) goals."""
        # A matrix costs `units` times as much to make as to use, and most games have few goals.
        if len(goals) > _MOST_DISTINCT_GOALS and not goals.requires_grad:
            distinct, which = goals.unique(dim=0, return_inverse=True)  # type: ignore[no-untyped-call]
            if len(distinct) <= _MOST_DISTINCT_GOALS:
                for_each = torch.einsum("ni,giu->ngu", features, self._matrices(distinct))
                own = for_each.take_along_dim(which[:, None, None], 1)
                return functional.silu(own[:, 0] + self.bias)
        return functional.silu((features[:, None] @ self._matrices(goals))[:, 0] + self.bias)

    def _matrices(self, goals: Tensor) -> Tensor:
        flat: Tensor = self.weights(self.embedding(goals))
        return flat.view(-1, self.inputs, self.units)

"""Dense layers, with the first weights that they have in Unity's trainer."""

import warnings

import torch
from torch import Tensor, nn

_LAYER_NORM_EPSILON = 1e-5


def linear(inputs: int, outputs: int, std: float) -> nn.Linear:
    """Return a layer with normal weights of this deviation, and no bias yet."""
    with warnings.catch_warnings():  # a behavior may have no actions
        warnings.filterwarnings("ignore", "Initializing zero-element tensors")
        layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=std)
    nn.init.zeros_(layer.bias)
    return layer


def scaled_linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    """Return a layer whose outputs start `gain` times as large as its inputs."""
    return linear(inputs, outputs, gain / inputs**0.5)


def small_linear(inputs: int, outputs: int, embedding_size: int) -> nn.Linear:
    """Return a layer with the small weights that attention starts with."""
    return linear(inputs, outputs, small_gain(embedding_size))


def small_gain(embedding_size: int) -> float:
    """Return the scale of the first weights in and around attention."""
    return float((0.125 / embedding_size) ** 0.5)


def glorot_linear(inputs: int, outputs: int, gain: float = 1.0, heads: int = 1) -> nn.Linear:
    """Return an output layer with Glorot's weights, and so many outputs for each of `heads`."""
    layer = linear(inputs, heads * outputs, std=0)
    for head in layer.weight.detach().chunk(heads):
        nn.init.xavier_uniform_(head, gain)
    return layer


def value_heads(inputs: int, heads: int, outputs: int = 1) -> nn.Linear:
    """Return a layer with so many outputs for each reward signal, signal after signal."""
    return glorot_linear(inputs, outputs, heads=heads)


def dense_layers(inputs: int, units: int, count: int, gain: float = 1.0) -> nn.Sequential:
    """Return `count` layers of `units`, each followed by the activation that Unity calls Swish."""
    layers = nn.Sequential()
    for index in range(count):
        layers.extend([scaled_linear(units if index else inputs, units, gain), nn.SiLU()])
    return layers


def layer_norm(size: int) -> nn.LayerNorm:
    """Return a layer normalization with no weights."""
    return nn.LayerNorm(size, _LAYER_NORM_EPSILON, elementwise_affine=False)


def side_by_side(parts: list[Tensor]) -> Tensor:
    """Join batches along their second axis. One part is not copied."""
    return parts[0] if len(parts) == 1 else torch.cat(parts, 1)

"""A dense layer over all the values of a window of cells, or of a whole map.

Torch multiplies matrices with MKL, which leaves AVX-512 unused on AMD's processors. oneDNN, which
torch runs convolutions with, uses it on all, and is then twice as fast.
"""

from typing import Any

import torch
from torch import Tensor, nn

_HAS_AVX_512 = (
    torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
_LEAST_MULTIPLICATIONS = 2**24  # below this, oneDNN's call costs more than it saves


def apply_to_windows(layer: nn.Linear | nn.Conv2d, windows: Tensor) -> Tensor:
    """Return (n, outputs) for (n, channel, height, width) windows that lie in channels-last order.

    A `Linear` reads a window flattened, and a `Conv2d` has a kernel of the window's size.
    """
    weight = layer.weight.view(-1, *windows.shape[1:])
    # One of the two must be copied into the other's order, so the smaller one is.
    if len(windows) > len(weight):
        windows, weight = windows.permute(0, 2, 3, 1), weight.permute(0, 2, 3, 1)
    elif windows.requires_grad:  # a gradient in another layout than theirs is many times slower
        windows.register_hook(_channels_last)  # type: ignore[no-untyped-call]
    operands = windows.flatten(1), weight.flatten(1), layer.bias
    is_large = len(windows) * weight.numel() >= _LEAST_MULTIPLICATIONS
    if _HAS_AVX_512 and is_large and windows.is_cpu:
        return _OneDnnLinear.of(*operands)
    return nn.functional.linear(*operands)


def _channels_last(slopes: Tensor) -> Tensor:
    return slopes.contiguous(memory_format=torch.channels_last)


class _OneDnnLinear(torch.autograd.Function):
    """Its gradients have gradients too, which GAIL's penalty needs."""

    @classmethod
    def of(cls, rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return cls.apply(rows, weight, bias)  # type: ignore[no-any-return, no-untyped-call]

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        context.save_for_backward(rows, weight)
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        of_rows, of_weight, of_bias = context.needs_input_grad
        return (
            _OneDnnLinear.of(slopes, weight.T) if of_rows else None,
            _OneDnnLinear.of(slopes.T, rows.T) if of_weight else None,
            slopes.sum(0) if of_bias else None,
        )

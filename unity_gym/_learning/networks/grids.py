"""Convolutions over a batch of grids, computed once for each distinct window of cells.

A grid has few kinds of cell, so most windows of a batch occur many times. Equal windows give equal
outputs, and the weights get the sum of their gradients. So only the rounding differs.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor, nn

from unity_gym._learning.networks.window_layer import apply_to_windows

_LEAST_CELLS = 5000  # a smaller batch has too little in common to pay for the search
_MOST_DISTINCT = 0.75  # above this share of the windows, torch's own convolutions are faster


def convolve_grids(layers: nn.Sequential, grids: Tensor) -> Tensor | None:
    """Return the maps of (n, height, width, channel) grids, or None where torch is as fast.

    Args:
        layers: Convolutions with no stride or padding, each followed by its activation.
    """
    # Equal cells need not have equal gradients, and GAIL's penalty asks for those.
    if grids.requires_grad or not grids.is_cpu or grids.shape[:3].numel() < _LEAST_CELLS:
        return None
    cells, numbers = _distinct(grids.numpy())
    modules, stages = list(layers), []
    for convolution, activation in zip(modules[::2], modules[1::2], strict=True):
        assert isinstance(convolution, nn.Conv2d)
        windows, numbers = _distinct(sliding_window_view(numbers, convolution.kernel_size, (1, 2)))
        if len(windows) > _MOST_DISTINCT * numbers.size:
            return None
        stages.append((convolution, activation, _padded(windows)))
    values = torch.from_numpy(cells)
    for convolution, activation, windows in stages:
        values = activation(apply_to_windows(convolution, _filled(windows, values)))
    return _filled(numbers, values)


def _filled(numbers: NDArray[np.int32], values: Tensor) -> Tensor:
    """Return (n, channel, height, width) maps that have each number's row of `values`."""
    rows = values.index_select(0, torch.from_numpy(numbers).flatten().long())
    return rows.view(*numbers.shape, -1).permute(0, 3, 1, 2)


def _padded(windows: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return up to an eighth more, since oneDNN compiles and keeps a kernel for each size."""
    step = 2 ** max(0, len(windows).bit_length() - 4)
    return np.concatenate([windows, windows[: -len(windows) % step]])


def _distinct(maps: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Return the items of (n, height, width, ...) maps with few repeats, and each place's number.

    `np.unique` would take longer than the convolutions, so this is a hash table. Items that share
    a slot are compared, and so a collision only leaves some repeats.
    """
    items = np.ascontiguousarray(maps).reshape(-1, *maps.shape[3:])
    words = items.reshape(len(items), -1).view(np.uint32)
    places, bits = np.arange(len(items), dtype=np.int32), (8 * len(items)).bit_length()
    slots = (words @ _multipliers(words.shape[1]) >> np.uint64(64 - bits)).view(np.int64)
    table = np.empty(2**bits, np.int32)
    table[slots] = places
    sources = table[slots]
    collided = np.flatnonzero(words.take(sources, 0) != words) // words.shape[1]
    sources[collided] = collided
    is_source = sources == places
    numbers = is_source.cumsum(dtype=np.int32) - 1
    return items[is_source], numbers.take(sources).reshape(maps.shape[:3])


@cache
def _multipliers(count: int) -> NDArray[np.uint64]:
    """Return the constants of a multiply-shift hash (Dietzfelbinger, 1996)."""
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)

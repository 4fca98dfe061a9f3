"""The five encoders of `vis_encode_type`, for cameras and grids."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from unity_gym._learning.networks.grids import convolve_grids
from unity_gym._learning.networks.layers import scaled_linear
from unity_gym._learning.networks.spec import ImageEncoder
from unity_gym._learning.networks.window_layer import apply_to_windows


class _Convolution(NamedTuple):
    channels: int
    kernel: int
    stride: int


_CONVOLUTIONS = {
    "simple": [_Convolution(16, 8, 4), _Convolution(32, 4, 2)],
    "nature_cnn": [_Convolution(32, 8, 4), _Convolution(64, 4, 2), _Convolution(64, 3, 1)],
    "match3": [_Convolution(35, 3, 1), _Convolution(144, 3, 1)],
    "fully_connected": [],
}
_RESNET_CHANNELS = (16, 32, 32)
_DENSE_GAIN = 1.41  # He's, for a rectifier


class ImageNetwork(nn.Module):
    """Convolutions and one dense layer, from images of (height, width, channel) to features.

    Args:
        keeps_scale: Start with He's weights, so that a layer's outputs are as large as its inputs.
            With torch's smaller ones, which Unity's trainer has, a policy learns more slowly.
            `resnet` always has those, since its blocks add up.
    """

    def __init__(
        self, kind: ImageEncoder, shape: Sequence[int], size: int, keeps_scale: bool
    ) -> None:
        super().__init__()
        height, width, channels = shape
        is_resnet, self._is_for_grids = kind == "resnet", kind == "match3"
        self.convolutions = _resnet(channels) if is_resnet else _plain(kind, channels, keeps_scale)
        with torch.no_grad():
            values = self.convolutions(torch.zeros(1, channels, height, width)).numel()
        self.dense = nn.Sequential(
            nn.Flatten(),
            scaled_linear(values, size, _DENSE_GAIN),
            nn.ReLU() if is_resnet else nn.LeakyReLU(),
        )

    def forward(self, images: Tensor) -> Tensor:
        """Return (n, size) features."""
        maps = convolve_grids(self.convolutions, images) if self._is_for_grids else None
        if maps is None:
            # Only the strides change, so torch runs its faster channels-last convolutions.
            maps = self.convolutions(images.permute(0, 3, 1, 2))
        _, layer, activation = self.dense
        assert isinstance(layer, nn.Linear)
        features: Tensor = activation(apply_to_windows(layer, maps))
        return features


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.SiLU(), _same_size(channels, channels), nn.SiLU(), _same_size(channels, channels)
        )

    def forward(self, images: Tensor) -> Tensor:
        change: Tensor = self.layers(images)
        return images + change


def _plain(kind: ImageEncoder, channels: int, keeps_scale: bool) -> nn.Sequential:
    layers = nn.Sequential()
    for convolution in _CONVOLUTIONS[kind]:
        layer = nn.Conv2d(channels, *convolution)
        if keeps_scale:
            nn.init.kaiming_normal_(layer.weight)
            layer.bias = nn.Parameter(torch.zeros(convolution.channels))
        layers.extend([layer, nn.LeakyReLU(inplace=True)])
        channels = convolution.channels
    return layers


def _resnet(channels: int) -> nn.Sequential:
    """Return the large network of IMPALA (Espeholt and others, 2018)."""
    layers = nn.Sequential()
    for width in _RESNET_CHANNELS:
        layers.extend([_same_size(channels, width), nn.MaxPool2d(3, stride=2)])
        layers.extend([_ResidualBlock(width), _ResidualBlock(width)])
        channels = width
    return layers.append(nn.SiLU())


def _same_size(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)

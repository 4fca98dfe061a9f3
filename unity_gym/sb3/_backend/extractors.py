"""The features extractors of `"UnityPolicy"`."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from unity_gym.sb3._backend.model_env import by_key
from unity_gym.sb3._spaces import MASK_KEY, OBSERVATION_KEY, SMALLEST_SIDE


class SensorExtractor(BaseFeaturesExtractor):
    """Joins all sensors: images through a CNN like Unity's "simple" one, and the rest flattened."""

    def __init__(self, observation_space: spaces.Space[Any], cnn_output_dim: int = 128) -> None:
        parts = {
            key: part for key, part in by_key(observation_space).items() if spaces.flatdim(part)
        }
        encoders = [_encoder(part, cnn_output_dim) for part in parts.values()]
        super().__init__(observation_space, sum(width for _, width in encoders) or 1)
        self._keys = list(parts)
        # A list, since a ModuleDict refuses many of the names that sensors have.
        self.encoders = nn.ModuleList(encoder for encoder, _ in encoders)

    def forward(self, observations: Any) -> Tensor:
        parts = observations
        if not isinstance(self._observation_space, spaces.Dict):
            parts = {"": observations}
        if not self._keys:  # a layer needs at least one input
            empty: Tensor = next(iter(parts.values()))
            return empty.new_ones(len(empty), 1)
        rows = [encode(parts[key]) for key, encode in zip(self._keys, self.encoders, strict=True)]
        return torch.cat(rows, 1) if len(rows) > 1 else rows[0]


class WithoutMask(BaseFeaturesExtractor):
    """Runs an extractor on the observation as it was before `VecMaskObservation`."""

    def __init__(self, observation_space: spaces.Dict, kind: type, options: dict[str, Any]) -> None:
        parts = [(key, part) for key, part in observation_space.items() if key != MASK_KEY]
        keys = [key for key, _ in parts]
        space = parts[0][1] if keys == [OBSERVATION_KEY] else spaces.Dict(parts)
        extractor = kind(space, **options)
        super().__init__(observation_space, extractor.features_dim)
        self._keys, self.extractor = keys, extractor

    def forward(self, observations: dict[str, Tensor]) -> Any:
        if self._keys == [OBSERVATION_KEY]:
            return self.extractor(observations[OBSERVATION_KEY])
        return self.extractor({key: observations[key] for key in self._keys})


class _ChannelsFirst(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2)


def _encoder(space: Any, cnn_output_dim: int) -> tuple[nn.Module, int]:
    """Return a sensor's encoder and the width of its output."""
    if not isinstance(space, spaces.Box) or len(space.shape) != 3:
        return nn.Flatten(), spaces.flatdim(space)  # of a discrete state, as one-hot
    # Stable-Baselines3 moves the channels of uint8 images only.
    is_moved = is_image_space(space) and is_image_space_channels_first(space)
    channels, *sides = space.shape if is_moved else (space.shape[2], *space.shape[:2])
    if min(sides) < SMALLEST_SIDE["UnityPolicy"]:
        return nn.Flatten(), spaces.flatdim(space)
    height, width = (((side - 8) // 4 + 1 - 4) // 2 + 1 for side in sides)
    cnn = nn.Sequential(
        nn.Identity() if is_moved else _ChannelsFirst(),
        nn.Conv2d(channels, 16, kernel_size=8, stride=4),
        nn.LeakyReLU(),
        nn.Conv2d(16, 32, kernel_size=4, stride=2),
        nn.LeakyReLU(),
        nn.Flatten(),
        nn.Linear(32 * height * width, cnn_output_dim),
        nn.LeakyReLU(),
    )
    return cnn, cnn_output_dim

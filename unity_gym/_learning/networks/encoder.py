"""From a behavior's sensors to one row of features for each agent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from unity_gym._learning.networks.attention import EMBEDDING_SIZE, EntityEncoder
from unity_gym._learning.networks.images import ImageNetwork
from unity_gym._learning.networks.layers import side_by_side
from unity_gym._learning.networks.normalizer import float_shape
from unity_gym._learning.networks.spec import NetworkSpec


class Features(NamedTuple):
    """What a body takes."""

    values: Tensor  # (n, size), goals included
    goals: Tensor | None  # (n, goal_size), if a hypernetwork is to read them

    def beside(self, more: Sequence[Tensor]) -> "Features":
        """Return them with more inputs, such as actions, after the sensors'."""
        return self._replace(values=side_by_side([self.values, *more]))


class SensorEncoder(nn.Module):
    """Encodes each sensor as the spec says, and joins the results.

    `keeps_scale` is as for `ImageNetwork`.

    Attributes:
        images: The network of each image, under its sensor's index.
        entities: The attention over all buffers, if there are any.
        plain_at: The indices of the sensors that are neither buffers nor empty.
        buffers_at: The indices of the buffers.
        goals_at: Those of `plain_at` that a hypernetwork is to read.
        size: The width of the features. With nothing to observe, they are one constant.
        goal_size: The width of the goals.
    """

    _constant: Tensor

    def __init__(self, spec: NetworkSpec, *, keeps_scale: bool = True) -> None:
        super().__init__()
        self.register_buffer("_constant", torch.ones(1), persistent=False)
        self.images = nn.ModuleDict()
        self.buffers_at: list[int] = []
        sizes: dict[int, int] = {}
        for index, (sensor, encoding) in enumerate(zip(spec.sensors, spec.encodings, strict=True)):
            if encoding.kind == "entities":
                self.buffers_at.append(index)
            elif encoding.kind != "vector":
                self.images[str(index)] = ImageNetwork(
                    encoding.kind, sensor.shape, encoding.size, keeps_scale
                )
                sizes[index] = encoding.size
            elif all(sensor.shape):
                sizes[index] = math.prod(float_shape(sensor))
        is_hyper = spec.goal_conditioning_type == "hyper"
        self.plain_at = list(sizes)
        self.goals_at = [index for index in sizes if is_hyper and spec.sensors[index].is_goal]
        self.goal_size = sum(sizes[index] for index in self.goals_at)
        own_size = sum(sizes.values())
        row_sizes = [spec.sensors[index].shape[1] for index in self.buffers_at]
        self.entities = EntityEncoder(own_size, row_sizes) if row_sizes else None
        self.size = own_size + EMBEDDING_SIZE if row_sizes else max(1, own_size)

    def forward(self, floats: Sequence[Tensor], rows: int) -> Features:
        """Return the features of what a `Normalizer` gave, for this many rows."""
        encoded = {index: self._encode(index, floats[index]) for index in self.plain_at}
        values = side_by_side(list(encoded.values())) if encoded else None
        if self.entities is not None:
            attended = self.entities(values, [floats[index] for index in self.buffers_at])
            values = attended if values is None else side_by_side([values, attended])
        if values is None:
            values = self._constant.expand(rows, 1)
        goals = [encoded[index] for index in self.goals_at]
        return Features(values, side_by_side(goals) if goals else None)

    def _encode(self, index: int, values: Tensor) -> Tensor:
        if str(index) in self.images:
            values = self.images[str(index)](values)
        return values.flatten(1)

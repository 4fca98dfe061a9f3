"""From sensors as they are decoded to the floats that networks take."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from unity_gym._learning.networks.spec import NetworkSpec
from unity_gym._specs import SensorSpec

NORMALIZED_LIMIT = 5.0


class RunningMoments(nn.Module):
    """Standardizes values by the mean and variance of all that it has been shown.

    As in Unity's trainer, it starts as if it had seen one sample, of mean 0 and variance 1. So the
    variance of a constant never reaches 0.
    """

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("count", torch.ones(shape, dtype=torch.long))  # a game can add values
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.ones(shape))

    def forward(self, values: Tensor) -> Tensor:
        """Return the standardized values, within `NORMALIZED_LIMIT`."""
        standardized = (values - self.mean).div_(self.variance.sqrt())
        return standardized.clamp_(-NORMALIZED_LIMIT, NORMALIZED_LIMIT)

    def update(self, values: Tensor) -> None:
        """Take in a batch, by Welford's method."""
        self.count += len(values)
        from_old_mean = values - self.mean
        self.mean += from_old_mean.sum(0) / self.count
        squares = (from_old_mean * (values - self.mean)).sum(0)
        self.variance += (squares - len(values) * self.variance) / self.count


class Normalizer(nn.Module):
    """Makes every sensor floats, and standardizes those that the spec says to.

    Attributes:
        moments: The `RunningMoments` of each normalized sensor, under its index.
    """

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self._sensors = spec.sensors
        self.moments = nn.ModuleDict()
        for index, (sensor, encoding) in enumerate(zip(spec.sensors, spec.encodings, strict=True)):
            if encoding.normalized and all(sensor.shape):
                self.moments[str(index)] = RunningMoments(float_shape(sensor))

    def forward(self, sensors: Sequence[Tensor]) -> list[Tensor]:
        """Return a batch of floats for each sensor, in its `float_shape`."""
        floats = [_floats(*each) for each in zip(sensors, self._sensors, strict=True)]
        for index, moments in self.moments.items():
            floats[int(index)] = moments(floats[int(index)])
        return floats

    @torch.no_grad()
    def update(self, sensors: Sequence[Tensor]) -> None:
        """Take a batch into the running means and variances."""
        for index, moments in self.moments.items():
            assert isinstance(moments, RunningMoments)
            moments.update(_floats(sensors[int(index)], self._sensors[int(index)]))


def float_shape(sensor: SensorSpec) -> tuple[int, ...]:
    """Return the shape of one agent's floats. A discrete state is one-hot."""
    return (*sensor.shape, sensor.states) if sensor.states else sensor.shape


def _floats(values: Tensor, sensor: SensorSpec) -> Tensor:
    if sensor.states:
        return (values[..., None] == torch.arange(sensor.states, device=values.device)).float()
    return values.float().div_(255) if values.dtype == torch.uint8 else values

"""Side channels: messages between Python and the game, besides observations and actions.

The classes have the same names and methods as those of `mlagents_envs.side_channel`. A channel that
was written for that package needs only its import changed. Pass channels to an env as
`side_channels=[...]`. Their messages are sent with the next step or reset.
"""

import sys

from unity_gym.side_channels import _channels
from unity_gym.side_channels._channels import FloatPropertiesChannel, RawBytesChannel, SideChannel
from unity_gym.side_channels._engine import EngineConfig, EngineConfigurationChannel
from unity_gym.side_channels._messages import IncomingMessage, OutgoingMessage
from unity_gym.side_channels._parameters import (
    EnvironmentParametersChannel,
    GaussianSampler,
    MultiRangeSampler,
    UniformSampler,
)
from unity_gym.side_channels._stats import StatsAggregationMethod, StatsSideChannel

__all__ = [
    "EngineConfig",
    "EngineConfigurationChannel",
    "EnvironmentParametersChannel",
    "FloatPropertiesChannel",
    "GaussianSampler",
    "IncomingMessage",
    "MultiRangeSampler",
    "OutgoingMessage",
    "RawBytesChannel",
    "SideChannel",
    "StatsAggregationMethod",
    "StatsSideChannel",
    "UniformSampler",
]

# A pickled env may hold samplers, and must still open after private modules have moved.
for _sampler in (GaussianSampler, MultiRangeSampler, UniformSampler):
    _sampler.__module__ = __name__
# Where the pickled envs of release 0.1 look for their channels.
for _module in ("_channel", "_float_properties", "_raw_bytes"):
    sys.modules[f"{__name__}.{_module}"] = _channels

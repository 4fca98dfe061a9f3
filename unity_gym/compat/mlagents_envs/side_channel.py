"""The channels of `unity_gym.side_channels`, which have the same names and messages."""

from unity_gym.side_channels import (
    EngineConfig,
    EngineConfigurationChannel,
    EnvironmentParametersChannel,
    FloatPropertiesChannel,
    IncomingMessage,
    OutgoingMessage,
    RawBytesChannel,
    SideChannel,
    StatsAggregationMethod,
    StatsSideChannel,
)

__all__ = [
    "EngineConfig",
    "EngineConfigurationChannel",
    "EnvironmentParametersChannel",
    "EnvironmentStats",
    "FloatPropertiesChannel",
    "IncomingMessage",
    "OutgoingMessage",
    "RawBytesChannel",
    "SideChannel",
    "StatList",
    "StatsAggregationMethod",
    "StatsSideChannel",
]

StatList = list[tuple[float, StatsAggregationMethod]]
EnvironmentStats = dict[str, StatList]

"""The channels of `unity_gym.side_channels`, which have the same names and messages."""

from collections.abc import Iterable

from unity_gym._connection.protocol import side_channel_frames
from unity_gym._connection.protocol.side_channel_manager import SideChannelManager as _Manager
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
    "SideChannelManager",
    "StatList",
    "StatsAggregationMethod",
    "StatsSideChannel",
]

StatList = list[tuple[float, StatsAggregationMethod]]
EnvironmentStats = dict[str, StatList]


class SideChannelManager:
    """Turns the channels' messages into Unity's bytes, and back."""

    def __init__(self, side_channels: Iterable[SideChannel] | None = None) -> None:
        self._manager = _Manager(side_channels or ())

    def process_side_channel_message(self, data: bytes) -> None:
        """Hand each message in `data` to its channel."""
        self._manager.deliver(side_channel_frames.unpack(bytes(data)))

    def generate_side_channel_messages(self) -> bytearray:
        """Return all messages that are queued, and clear the queues."""
        return bytearray(side_channel_frames.pack(self._manager.take()))

"""Settings of the engine: window size, quality and time scale."""

import struct
import uuid
from enum import IntEnum
from typing import Any, NamedTuple

from unity_gym._checks import checked_finite, checked_int32
from unity_gym.errors import ProtocolError
from unity_gym.side_channels._channels import SideChannel
from unity_gym.side_channels._messages import IncomingMessage, Message

ENGINE_ID = uuid.UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")


class EngineConfig(NamedTuple):
    """A set of engine settings, for `EngineConfigurationChannel.set_configuration`.

    The fields are the arguments of `EngineConfigurationChannel.set_configuration_parameters`.
    """

    width: int | None
    height: int | None
    quality_level: int | None
    time_scale: float | None
    target_frame_rate: int | None
    capture_frame_rate: int | None

    @staticmethod
    def default_config() -> "EngineConfig":
        """Return settings for a small window, low quality and a time scale of 20."""
        return EngineConfig(80, 80, 1, 20.0, -1, 60)


# The first is what Unity's trainer sends. With no settings at all, a build runs in real time.
TRAINING = EngineConfig(84, 84, 5, 20.0, -1, 60)
REAL_TIME = EngineConfig(1280, 720, 5, 1.0, 60, 0)


class EngineConfigurationChannel(SideChannel):
    """Changes the engine's settings. Every build has this channel."""

    class ConfigurationType(IntEnum):
        """The first number of each message, which says what it sets."""

        SCREEN_RESOLUTION = 0
        QUALITY_LEVEL = 1
        TIME_SCALE = 2
        TARGET_FRAME_RATE = 3
        CAPTURE_FRAME_RATE = 4

    def __init__(self) -> None:
        super().__init__(ENGINE_ID)

    def on_message_received(self, msg: IncomingMessage) -> None:
        """Raise `ProtocolError`, because the game never sends on this channel."""
        raise ProtocolError("The player sent a message on the one-way engine channel.")

    def set_configuration_parameters(
        self,
        width: int | None = None,
        height: int | None = None,
        quality_level: int | None = None,
        time_scale: float | None = None,
        target_frame_rate: int | None = None,
        capture_frame_rate: int | None = None,
    ) -> None:
        """Change the settings that are not None, with the next step or reset.

        If one setting is invalid, none is changed.

        Args:
            width: The width of the window, in pixels. Give `height` too.
            height: The height of the window, in pixels. Give `width` too.
            quality_level: An index into the project's quality levels.
            time_scale: Game seconds per real second. Unity uses 1 for any value below 1.
            target_frame_rate: The most frames to render per second, or -1 for no limit.
            capture_frame_rate: With n, each frame counts as 1/n seconds of game time. With 0, it
                counts as the time that it really took.

        Raises:
            TypeError: If a setting has the wrong type.
            ValueError: If only one of `width` and `height` is given, or a number is not finite or
                does not fit in 32 bits.
        """
        if (width is None) != (height is None):
            raise ValueError("width and height must be given together.")
        kind = self.ConfigurationType
        payloads = []
        if width is not None:
            payloads.append(_integers(kind.SCREEN_RESOLUTION, width=width, height=height))
        if quality_level is not None:
            payloads.append(_integers(kind.QUALITY_LEVEL, quality_level=quality_level))
        if time_scale is not None:
            scale = checked_finite(time_scale, "time_scale")
            payloads.append(struct.pack("<if", kind.TIME_SCALE, scale))
        if target_frame_rate is not None:
            payloads.append(_integers(kind.TARGET_FRAME_RATE, target_frame_rate=target_frame_rate))
        if capture_frame_rate is not None:
            payloads.append(
                _integers(kind.CAPTURE_FRAME_RATE, capture_frame_rate=capture_frame_rate)
            )
        self.message_queue.extend(map(bytearray, payloads))

    def set_configuration(self, config: EngineConfig) -> None:
        """Do the same as `set_configuration_parameters`, with the settings in one object.

        Args:
            config: The settings. Those that are None stay as they are.
        """
        self.set_configuration_parameters(**config._asdict())


def setting_messages(config: EngineConfig) -> list[Message]:
    """Return a message for each setting of `config`."""
    channel = EngineConfigurationChannel()
    channel.set_configuration(config)
    return [Message(ENGINE_ID, bytes(payload)) for payload in channel.message_queue]


def read_setting(payload: bytes) -> dict[str, Any]:
    """Return what one message sets, under the names of `EngineConfig`."""
    message, kinds = IncomingMessage(payload), EngineConfigurationChannel.ConfigurationType
    kind = kinds(message.read_int32())
    if kind is kinds.SCREEN_RESOLUTION:
        return {"width": message.read_int32(), "height": message.read_int32()}
    read = message.read_float32 if kind is kinds.TIME_SCALE else message.read_int32
    return {kind.name.lower(): read()}


def _integers(kind: int, **values: object) -> bytes:
    checked = [checked_int32(value, name) for name, value in values.items()]
    return struct.pack(f"<i{len(checked)}i", kind, *checked)

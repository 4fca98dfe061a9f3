"""Converts parameters, engine settings and side-channel messages for an old release."""

import struct
import uuid
from collections.abc import Iterable, Mapping

from unity_gym._connection.protocol.codec import InitConfig
from unity_gym._connection.protocol.old import releases
from unity_gym._connection.protocol.side_channel_frames import (
    pack,
    pack_numbered,
    unpack,
    unpack_numbered,
)
from unity_gym._reporting import Warnings, in_python, option_name
from unity_gym.side_channels._channels import FLOAT_PROPERTIES_ID, property_payload
from unity_gym.side_channels._engine import (
    ENGINE_ID,
    REAL_TIME,
    TRAINING,
    EngineConfig,
    read_setting,
)
from unity_gym.side_channels._messages import Message
from unity_gym.side_channels._parameters import PARAMETERS_ID, read_parameter

_ALL_SETTINGS = struct.Struct("<iiifi")  # the old layout has no capture frame rate
_OLD_IDS = {FLOAT_PROPERTIES_ID: uuid.UUID(int=1), ENGINE_ID: uuid.UUID(int=2)}
_NEW_IDS = {old: new for new, old in _OLD_IDS.items()}


class LegacySettings:
    """Holds what is waiting to be sent, and warns of what the release cannot take.

    Attributes:
        reset_parameters: Those that wait for the next RESET.
        is_training: Whether to ask for the build's fast preset.
    """

    def __init__(
        self,
        release: int,
        version: str,
        config: InitConfig,
        listed: Mapping[str, float] | None,
        warnings: Warnings,
    ) -> None:
        self._release = release
        self._version = version
        self._listed = listed
        self._warnings = warnings
        self._frames: list[Message] = []
        self.reset_parameters: dict[str, float] = {}
        self._warn_unsupported(config)
        self.set_engine(config.engine)

    def set_engine(self, engine: EngineConfig) -> None:
        """Queue the settings, or choose the preset that is nearest to them."""
        self._engine = engine
        self.is_training = engine.time_scale != REAL_TIME.time_scale
        if self._release in releases.HAS_SIDE_CHANNELS:
            self._queue_engine()
        elif engine.time_scale != TRAINING.time_scale:
            name = option_name("time_scale")
            if self._release not in releases.SWITCHES_PRESETS:
                self._lacks(f"{name} or real time", "It runs with its own training preset.")
            elif self.is_training:
                self._lacks(name, "It runs with its own training preset, or in real time with 1.")

    def add(self, messages: Iterable[Message]) -> None:
        """Queue each message in the form that the release takes."""
        for message in messages:
            if message.channel_id == PARAMETERS_ID:
                self._add_parameter(*read_parameter(message.payload))
            elif self._release not in releases.HAS_SIDE_CHANNELS:
                self._lacks("side channels", "Your channels send and receive nothing.")
            elif message.channel_id == ENGINE_ID:
                self._engine = self._engine._replace(**read_setting(message.payload))
                self._queue_engine()
            else:
                self._frames.append(message)

    def take_reset_parameters(self) -> dict[str, float]:
        """Return the parameters for a RESET. Unity keeps them through later ones."""
        parameters, self.reset_parameters = self.reset_parameters, {}
        return parameters

    def take_frames(self) -> bytes:
        """Return the `side_channel` field of the next reply."""
        frames, self._frames = self._frames, []
        if self._release not in releases.NUMBERS_SIDE_CHANNELS:
            return pack(frames)
        numbered = [Message(_OLD_IDS.get(channel, channel), data) for channel, data in frames]
        if any(message.channel_id.int >= 2**31 for message in numbered):
            self._lacks("channels with GUIDs", "Give a channel of type N the id uuid.UUID(int=N).")
        return pack_numbered(message for message in numbered if message.channel_id.int < 2**31)

    def read_frames(self, data: bytes) -> list[Message]:
        """Return the messages in the `side_channel` field of a request."""
        if self._release not in releases.NUMBERS_SIDE_CHANNELS:
            return unpack(data)
        return [Message(_NEW_IDS.get(old, old), payload) for old, payload in unpack_numbered(data)]

    def _add_parameter(self, name: str, value: float | None) -> None:
        if value is None:
            self._lacks("parameter samplers", "Sample the values in Python, and set numbers.")
        elif self._listed is None:
            self._frames.append(Message(FLOAT_PROPERTIES_ID, property_payload(name, value)))
        elif name in self._listed:
            self.reset_parameters[name] = value
        else:  # it came through a side channel, so there is no call to raise an error from
            self._lacks(f"parameter {name!r}", f"It has {list(self._listed)}.")

    def _queue_engine(self) -> None:
        self._frames.append(Message(ENGINE_ID, _ALL_SETTINGS.pack(*self._engine[:5])))

    def _warn_unsupported(self, config: InitConfig) -> None:
        if config.is_seed_chosen and self._release not in releases.TAKES_SEED:
            self._lacks(
                option_name("seed"), "Only the Python side is seeded, so runs will not repeat."
            )
        if config.num_areas > 1:
            self._lacks(option_name("num_areas"), in_python("Use num_processes for more agents."))
        if config.has_channels and self._release not in releases.HAS_SIDE_CHANNELS:
            self._lacks("side channels", "Your channels send and receive nothing.")

    def _lacks(self, feature: str, advice: str) -> None:
        message = f"This build speaks {self._version}, and has no {feature}. {advice}"
        self._warnings.once(("lacks", feature), message.rstrip())

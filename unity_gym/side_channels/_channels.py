"""The base of every channel, and the two channels that have no fixed purpose."""

import uuid
from abc import ABC, abstractmethod

from unity_gym.side_channels._messages import (
    IncomingMessage,
    OutgoingMessage,
    checked_ascii,
    checked_finite,
    require_more,
)


class SideChannel(ABC):
    """One end of a line to the C# `SideChannel` that has the same id.

    A subclass passes its id to `__init__`, implements `on_message_received`, and sends with
    `queue_message_to_send`.
    """

    def __init__(self, channel_id: uuid.UUID) -> None:
        if not isinstance(channel_id, uuid.UUID):
            raise TypeError(f"channel_id must be a uuid.UUID, not {channel_id!r}.")
        self._channel_id = channel_id
        self.message_queue: list[bytearray] = []

    @property
    def channel_id(self) -> uuid.UUID:
        """The id that both ends share."""
        return self._channel_id

    def queue_message_to_send(self, msg: OutgoingMessage) -> None:
        """Send `msg`, as it is now, with the next step or reset."""
        if not isinstance(getattr(msg, "buffer", None), bytes | bytearray):
            raise TypeError(f"msg must be an OutgoingMessage, not {msg!r}.")
        self.message_queue.append(bytearray(msg.buffer))

    @abstractmethod
    def on_message_received(self, msg: IncomingMessage) -> None:
        """Handle one message from Unity. Called during a step or reset, in the order of sending."""


class RawBytesChannel(SideChannel):
    """Trades whole messages with the game's `RawBytesChannel` of the same id."""

    def __init__(self, channel_id: uuid.UUID) -> None:
        super().__init__(channel_id)
        self._received_messages: list[bytearray] = []

    def on_message_received(self, msg: IncomingMessage) -> None:
        """Keep the message for `get_and_clear_received_messages`."""
        self._received_messages.append(msg.get_raw_bytes())

    def get_and_clear_received_messages(self) -> list[bytearray]:
        """Return the messages since the last call, oldest first."""
        messages, self._received_messages = self._received_messages, []
        return messages

    def send_raw_data(self, data: bytes | bytearray) -> None:
        """Queue a copy of `data` as one message. It may be empty."""
        message = OutgoingMessage()
        message.set_raw_bytes(data)
        self.queue_message_to_send(message)


FLOAT_PROPERTIES_ID = uuid.UUID("60ccf7d0-4f7e-11ea-b238-784f4387d1f7")


class FloatPropertiesChannel(SideChannel):
    """Shares numbers with a game that registers a `FloatPropertiesChannel`.

    `channel_id` is needed only if the game chose its own.
    """

    def __init__(self, channel_id: uuid.UUID | None = None) -> None:
        super().__init__(FLOAT_PROPERTIES_ID if channel_id is None else channel_id)
        self._float_properties: dict[str, float] = {}

    def on_message_received(self, msg: IncomingMessage) -> None:
        """Store a property that the game has set."""
        key = msg.read_string()
        require_more(msg, f"the value of property {key!r}")
        self._float_properties[key] = msg.read_float32()

    def set_property(self, key: str, value: float) -> None:
        """Set a finite value: here at once, and in the game with the next step or reset."""
        number = checked_finite(value, f"Property {key!r}")
        self.message_queue.append(bytearray(property_payload(key, number)))
        self._float_properties[key] = number

    def get_property(self, key: str) -> float | None:
        """Return the value that either side set last, or None if neither has."""
        return self._float_properties.get(key)

    def list_properties(self) -> list[str]:
        """Return the names that either side has set."""
        return list(self._float_properties)

    def get_property_dict_copy(self) -> dict[str, float]:
        """Return all properties in a new dict."""
        return dict(self._float_properties)


def property_payload(key: str, value: float) -> bytes:
    """Return the message that sets one property."""
    message = OutgoingMessage()
    message.write_string(checked_ascii(key, "A property's name"))
    message.write_float32(value)
    return bytes(message.buffer)

"""The base of every channel, and the two channels that have no fixed purpose."""

import uuid
from abc import ABC, abstractmethod

from unity_gym._checks import checked_ascii, checked_finite
from unity_gym.side_channels._messages import IncomingMessage, OutgoingMessage, require_more


class SideChannel(ABC):
    """The base class of side channels. It talks to the C# `SideChannel` that has the same id.

    A subclass passes its id to `__init__`, implements `on_message_received`, and sends with
    `queue_message_to_send`.

    Args:
        channel_id: The `ChannelId` of the channel in the game.

    Raises:
        TypeError: If `channel_id` is not a `uuid.UUID`.
    """

    def __init__(self, channel_id: uuid.UUID) -> None:
        if not isinstance(channel_id, uuid.UUID):
            raise TypeError(f"channel_id must be a uuid.UUID, not {channel_id!r}.")
        self._channel_id = channel_id
        self.message_queue: list[bytearray] = []

    @property
    def channel_id(self) -> uuid.UUID:
        """The id of this channel, which is the same in the game."""
        return self._channel_id

    def queue_message_to_send(self, msg: OutgoingMessage) -> None:
        """Send a message with the next step or reset.

        Args:
            msg: The message. It is copied, so later changes to it are not sent.

        Raises:
            TypeError: If `msg` is not an `OutgoingMessage`.
        """
        if not isinstance(getattr(msg, "buffer", None), bytes | bytearray):
            raise TypeError(f"msg must be an OutgoingMessage, not {msg!r}.")
        self.message_queue.append(bytearray(msg.buffer))

    @abstractmethod
    def on_message_received(self, msg: IncomingMessage) -> None:
        """Handle one message from the game.

        The env calls this during a step or reset, in the order in which the game sent the messages.

        Args:
            msg: The message. Read its values in the order in which the game wrote them.
        """


class RawBytesChannel(SideChannel):
    """Sends bytes to the game's `RawBytesChannel`, and receives bytes from it.

    Args:
        channel_id: The id that the game gave to its channel.
    """

    def __init__(self, channel_id: uuid.UUID) -> None:
        super().__init__(channel_id)
        self._received_messages: list[bytearray] = []

    def on_message_received(self, msg: IncomingMessage) -> None:
        """Keep the message for `get_and_clear_received_messages`."""
        self._received_messages.append(msg.get_raw_bytes())

    def get_and_clear_received_messages(self) -> list[bytearray]:
        """Return the messages that have come since the last call, oldest first."""
        messages, self._received_messages = self._received_messages, []
        return messages

    def send_raw_data(self, data: bytes | bytearray) -> None:
        """Send one message with the next step or reset.

        Args:
            data: The bytes of the message. They are copied, and may be empty.

        Raises:
            TypeError: If `data` is a string or a number.
        """
        message = OutgoingMessage()
        message.set_raw_bytes(data)
        self.queue_message_to_send(message)


FLOAT_PROPERTIES_ID = uuid.UUID("60ccf7d0-4f7e-11ea-b238-784f4387d1f7")


class FloatPropertiesChannel(SideChannel):
    """Shares named numbers with a game that registers a `FloatPropertiesChannel`.

    Args:
        channel_id: The id of the game's channel. Give it only if the game chose its own.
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
        """Set a property. The game gets it with the next step or reset.

        Args:
            key: The name of the property, in ASCII.
            value: A finite number.

        Raises:
            TypeError: If `key` is not a string, or `value` is not a number.
            ValueError: If `key` is not ASCII, or `value` is not a finite 32-bit float.
        """
        number = checked_finite(value, f"Property {key!r}")
        self.message_queue.append(bytearray(property_payload(key, number)))
        self._float_properties[key] = number

    def get_property(self, key: str) -> float | None:
        """Look up a property.

        Args:
            key: The name of the property.

        Returns:
            The value that Python or the game set last, or None if neither has set it.
        """
        return self._float_properties.get(key)

    def list_properties(self) -> list[str]:
        """Return the names of the properties that Python or the game has set."""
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

"""Named numbers that both sides can set."""

import uuid

from unity_gym.side_channels._channel import SideChannel
from unity_gym.side_channels._checks import checked_ascii, checked_finite
from unity_gym.side_channels._messages import IncomingMessage, OutgoingMessage, require_more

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

"""Bytes whose meaning is up to the game."""

import uuid

from unity_gym.side_channels._channel import SideChannel
from unity_gym.side_channels._messages import IncomingMessage, OutgoingMessage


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

"""The base of every channel."""

import uuid
from abc import ABC, abstractmethod

from unity_gym.side_channels._messages import IncomingMessage, OutgoingMessage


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

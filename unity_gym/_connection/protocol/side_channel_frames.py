"""The `side_channel` field of a request or reply: messages in a row, each with its channel's id."""

import struct
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from unity_gym.errors import ProtocolError
from unity_gym.side_channels._messages import Message

# The id is in the byte order of a .NET Guid, which `uuid` calls `bytes_le`.
_HEAD = struct.Struct("<16si")
FRAME_BYTES = _HEAD.size
_NUMBERED_HEAD = struct.Struct("<Ii")  # API-13 and API-14 have a channel's type in place of an id


def pack(messages: Iterable[Message]) -> bytes:
    return b"".join(
        _HEAD.pack(channel_id.bytes_le, len(payload)) + payload for channel_id, payload in messages
    )


def pack_numbered(messages: Iterable[Message]) -> bytes:
    return b"".join(
        _NUMBERED_HEAD.pack(channel.int, len(payload)) + payload for channel, payload in messages
    )


def unpack(data: bytes) -> list[Message]:
    """Return the messages in `data`, or raise `ProtocolError` if their lengths do not add up."""
    return _unpack(data, _HEAD, lambda guid: uuid.UUID(bytes_le=guid))


def unpack_numbered(data: bytes) -> list[Message]:
    """Return the same from the old framing. The channel of type N has the id `UUID(int=N)`."""
    return _unpack(data, _NUMBERED_HEAD, lambda number: uuid.UUID(int=number))


def _unpack(data: bytes, head: struct.Struct, id_of: Callable[[Any], uuid.UUID]) -> list[Message]:
    messages = []
    end = 0
    while end < len(data):
        start = end + head.size
        if start > len(data):
            raise ProtocolError(
                f"The side-channel data ends with {len(data) - end} bytes, too few for a message."
            )
        address, length = head.unpack_from(data, end)
        channel_id = id_of(address)
        end = start + length
        if not start <= end <= len(data):
            raise ProtocolError(
                f"A message on side channel {channel_id} declares {length} bytes, "
                f"but {len(data) - start} follow."
            )
        messages.append(Message(channel_id, bytes(data[start:end])))
    return messages

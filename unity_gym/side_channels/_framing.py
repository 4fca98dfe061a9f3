"""The `side_channel` field of a request or reply: messages end to end, each under an id."""

import struct
import uuid
from collections.abc import Iterable
from typing import NamedTuple

from unity_gym.errors import ProtocolError

# The id is in the byte order of a .NET Guid, which `uuid` calls `bytes_le`.
_HEAD = struct.Struct("<16si")


class Message(NamedTuple):
    channel_id: uuid.UUID
    payload: bytes


def pack(messages: Iterable[Message]) -> bytes:
    return b"".join(
        _HEAD.pack(channel_id.bytes_le, len(payload)) + payload for channel_id, payload in messages
    )


def unpack(data: bytes) -> list[Message]:
    """Return the messages in `data`, or raise `ProtocolError` if their lengths do not add up."""
    messages = []
    end = 0
    while end < len(data):
        start = end + _HEAD.size
        if start > len(data):
            raise ProtocolError(
                f"The side-channel data ends with {len(data) - end} bytes, too few for a message."
            )
        guid, length = _HEAD.unpack_from(data, end)
        channel_id = uuid.UUID(bytes_le=guid)
        end = start + length
        if not start <= end <= len(data):
            raise ProtocolError(
                f"A message on side channel {channel_id} declares {length} bytes, "
                f"but {len(data) - start} follow."
            )
        messages.append(Message(channel_id, bytes(data[start:end])))
    return messages

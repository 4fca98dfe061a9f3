"""Messages, and the values in them.

The values inside a payload carry no type, so both sides must agree on their order.
"""

import struct
import uuid
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from unity_gym._checks import checked_ascii, checked_float32, checked_int32
from unity_gym.errors import ProtocolError


class Message(NamedTuple):
    """A payload, and the channel that it belongs to."""

    channel_id: uuid.UUID
    payload: bytes


class IncomingMessage:
    """A message from the game. Read its values in the order in which the game wrote them.

    When the whole message has been read, each `read_` method returns its `default_value`. So the
    same code can read the messages of an older game, which writes fewer values. If the message ends
    in the middle of a value, the method raises `ProtocolError`.

    Args:
        buffer: The bytes of the message.
        offset: The position of the first byte to read.
    """

    def __init__(self, buffer: bytes, offset: int = 0) -> None:
        self.buffer = buffer
        self.offset = offset

    def read_bool(self, default_value: bool = False) -> bool:
        """Read one byte as a bool."""
        return default_value if self._exhausted() else self._take(1, "a bool") != b"\0"

    def read_int32(self, default_value: int = 0) -> int:
        """Read a signed 32-bit integer."""
        if self._exhausted():
            return default_value
        return int.from_bytes(self._take(4, "an int32"), "little", signed=True)

    def read_float32(self, default_value: float = 0.0) -> float:
        """Read a 32-bit float."""
        if self._exhausted():
            return default_value
        return float(struct.unpack("<f", self._take(4, "a float32"))[0])

    def read_float32_list(self, default_value: list[float] | None = None) -> list[float]:
        """Read a list of 32-bit floats. A `default_value` of None means an empty list."""
        if self._exhausted():
            return [] if default_value is None else default_value
        count = self.read_int32()
        data = self._take(4 * count, f"a list of {count} floats")
        return list(struct.unpack(f"<{count}f", data))

    def read_string(self, default_value: str = "") -> str:
        """Read an ASCII string. Any other character raises `ProtocolError`."""
        if self._exhausted():
            return default_value
        length = self.read_int32()
        data = self._take(length, f"a string of {length} characters")
        if not data.isascii():
            raise ProtocolError(f"A side-channel string is not ASCII: {data[:80]!r}.")
        return data.decode("ascii")

    def get_raw_bytes(self) -> bytearray:
        """Return a copy of the whole message, including the part that has been read."""
        return bytearray(self.buffer)

    def _exhausted(self) -> bool:
        return self.offset >= len(self.buffer)

    def _take(self, size: int, what: str) -> bytes:
        start, end = self.offset, self.offset + size
        if not start <= end <= len(self.buffer):
            raise ProtocolError(
                f"A side-channel message of {len(self.buffer)} bytes cannot hold {what} at byte "
                f"{start}. Read the values in the same order and types as the game writes them."
            )
        self.offset = end
        return bytes(self.buffer[start:end])


class OutgoingMessage:
    """A message for the game. Write its values in the order in which the game reads them.

    If a value does not fit its type, the `write_` method raises `TypeError` or `ValueError`, and
    the message stays as it was.
    """

    def __init__(self) -> None:
        self.buffer = bytearray()

    def write_bool(self, b: bool) -> None:
        """Append a bool, as one byte."""
        self.buffer.append(bool(b))

    def write_int32(self, i: int) -> None:
        """Append a signed 32-bit integer."""
        self.buffer += struct.pack("<i", checked_int32(i, "The value"))

    def write_float32(self, f: float) -> None:
        """Append a number, rounded to a 32-bit float. NaN and the infinities are kept."""
        self.buffer += struct.pack("<f", checked_float32(f, "The value"))

    def write_float32_list(self, float_list: Iterable[float]) -> None:
        """Append a list of numbers, each rounded to a 32-bit float."""
        values = [checked_float32(value, "Each value") for value in float_list]
        self.buffer += struct.pack(f"<i{len(values)}f", len(values), *values)

    def write_string(self, s: str) -> None:
        """Append a string, which must be ASCII."""
        data = checked_ascii(s, "The value").encode("ascii")
        self.buffer += struct.pack("<i", len(data)) + data

    def set_raw_bytes(self, buffer: bytes | bytearray) -> None:
        """Replace the whole message, with a warning if something was already written.

        Args:
            buffer: The new bytes of the message. They are copied.

        Raises:
            TypeError: If `buffer` is a string or a number.
        """
        if isinstance(buffer, int | str):  # `bytearray(3)` would be three zeros.
            raise TypeError(f"Raw data must be bytes, not {buffer!r}.")
        data = bytearray(buffer)
        if self.buffer:
            warnings.warn("set_raw_bytes discards what the message already held.", stacklevel=2)
        self.buffer = data


def require_more(message: IncomingMessage, what: str) -> None:
    """Raise `ProtocolError` at the end of the payload, for a field that has no default."""
    if message._exhausted():
        raise ProtocolError(f"A side-channel message ends before {what}.")

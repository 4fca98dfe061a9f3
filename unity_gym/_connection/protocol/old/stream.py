"""The messages in a socket player's bytes, most of which have no length and no terminator."""

import json
import re
import struct
from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

from unity_gym._connection.protocol.envelope import check_distinct
from unity_gym._connection.protocol.image_files import PNG_SIGNATURE, png_length
from unity_gym._reporting import NO_FLAG, in_python
from unity_gym.errors import ProtocolError

_T = TypeVar("_T")
Reading: TypeAlias = Generator[None, None, _T]  # yields whenever it needs more bytes

LENGTH = struct.Struct("<i")
MAX_JSON_DEPTH = 16  # Unity's own go 5 deep
# A string, or the lone quote of one that is unfinished, or a bracket.
_JSON_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|["{}\[\]]', re.DOTALL)


class Stream:
    """`add` bytes as they come, and resume the generator that is waiting for them."""

    def __init__(self, max_message_bytes: int) -> None:
        self._buffer = bytearray()
        self._limit = max_message_bytes // 4  # parsed JSON takes several times the room of its text

    def add(self, data: bytes | memoryview) -> None:
        """Append what has arrived."""
        self._check_size(len(self._buffer) + len(data) - LENGTH.size)
        self._buffer += data

    def word(self, *words: bytes) -> Reading[bytes]:
        """Read one of these words."""
        while not any(self._buffer.startswith(word) for word in words):
            if not any(word.startswith(self._buffer) for word in words):
                raise ProtocolError(f"The player sent {self._start()} in place of {words[0]!r}.")
            yield
        return self._take(len(next(word for word in words if self._buffer.startswith(word))))

    def framed(self) -> Reading[bytes]:
        """Read a length, and return that many bytes."""
        while len(self._buffer) < LENGTH.size:
            yield
        (length,) = LENGTH.unpack(self._take(LENGTH.size))
        if length < 0:
            raise ProtocolError(f"The player announced a message of {length} bytes.")
        self._check_size(length)
        while len(self._buffer) < length:
            yield
        return self._take(length)

    def bare_json(self) -> Reading[bytes]:
        """Read up to the bracket that closes a JSON object."""
        scanned = depth = 0
        while True:
            if not b"{".startswith(self._buffer.lstrip()[:1]):
                raise ProtocolError(f"The player sent {self._start()} in place of JSON.")
            scanned, depth = _scan(self._buffer, scanned, depth)
            if scanned and not depth:
                return self._take(scanned)
            yield

    def bare_png(self) -> Reading[bytes]:
        """Read up to the end of a PNG."""
        while (length := png_length(self._buffer)) is None:
            if not PNG_SIGNATURE.startswith(self._buffer[: len(PNG_SIGNATURE)]):
                raise ProtocolError(f"The player sent {self._start()} in place of a PNG.")
            yield
        return self._take(length)

    def _take(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken

    def _start(self) -> str:
        return repr(bytes(self._buffer[:40]))

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            advice = in_python(
                ", which is a quarter of max_message_bytes. If that is right, raise the option.",
                f". {NO_FLAG}",
            )
            raise ProtocolError(f"The player's message is over {self._limit:,} bytes{advice}")


def json_object(data: bytes) -> dict[str, Any]:
    """Return the object in `data`, or raise `ProtocolError`."""
    _scan(data, 0, 0)
    try:
        value = json.loads(data, object_pairs_hook=_distinct)
    except (ValueError, RecursionError) as error:
        raise ProtocolError(f"The player sent malformed JSON: {error}.") from None
    if not isinstance(value, dict):
        raise ProtocolError(f"The player sent {data[:40]!r} in place of a JSON object.")
    return value


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    check_distinct("JSON key", [key for key, _ in pairs])
    return dict(pairs)


def _scan(data: bytes | bytearray, scanned: int, depth: int) -> tuple[int, int]:
    """Follow brackets until the outermost closes or `data` ends. Return where, and how deep."""
    for token in _JSON_TOKEN.finditer(data, scanned):
        if token[0] == b'"':
            break
        scanned = token.end()
        depth += (token[0] in b"{[") - (token[0] in b"}]")
        if depth > MAX_JSON_DEPTH:
            raise ProtocolError(f"The player sent JSON that is over {MAX_JSON_DEPTH} levels deep.")
        if not depth:
            break
    return scanned, depth

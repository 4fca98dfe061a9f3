"""The layout of a `.demo` file: metadata, the brain at byte 33, and length-prefixed records."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from google.protobuf.message import DecodeError

from unity_gym import _schema as schema
from unity_gym._schema.file_heads import BARRACUDA_HEAD, LFS_POINTER_HEAD
from unity_gym.errors import DemoError

_BRAIN_START = 33
_LONGEST_VARINT = 5
_LONGEST_NAME = 16
_NOT_A_DEMO = "It is not a demonstration: it does not start like a .demo file."
_INCOMPLETE = "It is incomplete: it ends {}. Copy or download it again."


class Container:
    """One file's bytes.

    Attributes:
        brain: Its `DemoBrain`, and `brain_bytes` the same unparsed.
        is_closed: False if the recorder stopped before it wrote the counts.
        is_bare: Whether records are the bare `AgentInfo` of toolkits up to 0.11, and not pairs.
        unread: How many bytes follow the last record, after `records` has yielded all of them.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data
        meta = _meta_of(data)
        if (frame := self._frame_at(_BRAIN_START)) is None:
            raise DemoError(_INCOMPLETE.format("before its first record"))
        self.brain_bytes, self._start = frame
        self.brain = _parsed(schema.DemoBrain, self.brain_bytes)
        if self.brain is None or not self.brain_bytes:
            raise DemoError("It is damaged: the description of its behavior cannot be read.")
        self._count: int = meta.records
        self.unread = len(data) - self._start
        only_a_copy_follows = data[1 : 1 + data[0]].startswith(data[self._start :][:_BRAIN_START])
        self.is_closed = bool(meta.records or (meta.episodes and only_a_copy_follows))
        # A pair has only fields 1 and 2, and no Unity object has the id 0.
        first = self._frame_at(self._start)
        bare = first and _parsed(schema.OldAgentInfo, first[0])
        self.is_bare = bool(bare and (bare.id or bare.stored_vector_actions))

    @property
    def has_extra_bytes(self) -> bool:
        """Whether more follows the last record than the recorder's copy of the metadata."""
        return self.unread > _BRAIN_START

    def records(self) -> Iterator[Any]:
        """Yield each record's message. In an unclosed file, stop at an incomplete one."""
        kind = schema.OldAgentInfo if self.is_bare else schema.DemoPair
        place, done = self._start, 0
        while done < self._count or not self.is_closed:
            frame = self._frame_at(place)
            record = _parsed(kind, frame[0]) if frame and frame[0] else None
            if frame is None or record is None:
                if not self.is_closed:
                    return
                where = f"after {done:,} of its {self._count:,} records"
                raise DemoError(f"It is damaged {where}." if frame else _INCOMPLETE.format(where))
            place, done = frame[1], done + 1
            self.unread = len(self._data) - place
            yield record

    def batches(self, size: int) -> Iterator[list[Any]]:
        """Yield the records in lists of at most `size`."""
        records = self.records()
        while batch := list(islice(records, size)):
            yield batch

    def _frame_at(self, place: int) -> tuple[bytes, int] | None:
        try:
            size, prefix = _leading_varint(self._data[place : place + _LONGEST_VARINT])
        except IndexError:
            return None
        end = place + prefix + size
        return (self._data[place + prefix : end], end) if end <= len(self._data) else None


def delimited(message: Any) -> bytes:
    """Return a message with its length in front."""
    return bytes(schema.Delimited(content=message.SerializeToString()).SerializeToString()[1:])


def head_and_tail(name: str, records: int, episode_ends: int, reward: float) -> tuple[bytes, bytes]:
    """Return what comes before the brain, and what follows the records."""
    meta = schema.DemoMeta(
        api_version=1,
        name=re.sub(r"[^A-Za-z0-9 -]", "", name)[:_LONGEST_NAME],
        records=records,
        episodes=episode_ends + 1,
        mean_reward=reward / (episode_ends + 1),
    )
    while meta.ByteSize() >= _BRAIN_START:  # large counts leave less space for the name
        meta.name = meta.name[:-1]
    return delimited(meta).ljust(_BRAIN_START, b"\0"), meta.SerializeToString()


def _meta_of(data: bytes) -> Any:
    if data.startswith(LFS_POINTER_HEAD):
        raise DemoError("It is a Git LFS pointer, not the recording itself. Run `git lfs pull`.")
    if data.startswith(BARRACUDA_HEAD):
        raise DemoError("It is a Barracuda model (.nn), not a demonstration.")
    if not data:
        raise DemoError("It is empty. The game may have stopped before anything reached the disk.")
    if not 0 < data[0] < _BRAIN_START:
        raise DemoError(_NOT_A_DEMO)
    if len(data) <= data[0] and b"\x08\x01".startswith(data[1:3]):  # api_version comes first
        raise DemoError(_INCOMPLETE.format("within its header"))
    meta = _parsed(schema.DemoMeta, data[1 : 1 + data[0]])
    if meta is None or meta.api_version not in (0, 1) or meta.records < 0:
        raise DemoError(_NOT_A_DEMO)
    if not (meta.api_version or meta.name or meta.records):
        raise DemoError(_NOT_A_DEMO)
    return meta


def _parsed(kind: Any, data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError:
        return None


def _leading_varint(data: bytes) -> tuple[int, int]:
    """Return the varint that `data` starts with, and its length."""
    value = shift = place = 0
    while data[place] & 0x80:
        value |= (data[place] & 0x7F) << shift
        place, shift = place + 1, shift + 7
    return value | data[place] << shift, place + 1

"""Damage that mostly keeps a message's outer form, to reach the checks behind it."""

import json
import struct
import zlib

from tests.players.old import fields
from tests.players.old.generations import Violation
from unity_gym._connection.protocol.image_files import PNG_SIGNATURE

NUMBERS = [0, 1, 2, 3, 7, 255, 2**15, 2**20, 2**31 - 1, -1, -(2**31)]
JSON_VALUES = [*NUMBERS, 2**70, 0.5, 1e300, None, True, "", "1", "\ud800", [], [[]], {}, {"a": 1}]


def damaged(messages, random):
    """Return the list with one message changed, dropped or repeated."""
    return _changed_list(messages, random, lambda message: _message(message, random))


def png_chunks(file):
    chunks, at = [], len(PNG_SIGNATURE)
    while at + 12 <= len(file):
        length, kind = struct.unpack_from(">I4s", file, at)
        chunks.append((kind, file[at + 8 : at + 8 + length]))
        at += 12 + length
    return chunks


def png_of(chunks):
    return PNG_SIGNATURE + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks
    )


def _changed_list(items, random, change):
    if not items:
        return items
    at, roll = random.randrange(len(items)), random.random()
    new = [] if roll < 0.07 else [items[at]] * 2 if roll < 0.14 else [change(items[at])]
    return items[:at] + new + items[at + 1 :]


def _message(data, random):
    if random.random() < 0.1:
        return _bytes(data, random)
    if data[:4] == struct.pack("<i", len(data) - 4):
        content = _message(data[4:], random)
        return struct.pack("<i", len(content)) + content
    if data.startswith(PNG_SIGNATURE):
        chunks = png_chunks(data)
        return png_of(_changed_list(chunks, random, lambda c: (c[0], _bytes(c[1], random))))
    try:
        if data.startswith(b"{"):
            return json.dumps(_json(json.loads(data), random)).encode()
        return _protobuf(list(fields._split(data)), random)
    except (LookupError, RecursionError, ValueError, Violation):
        return _bytes(data, random)


def _bytes(data, random):
    at, number = random.randint(0, len(data)), random.choice(NUMBERS)
    words = [struct.pack("<i", number), struct.pack(">i", number), fields._scalar(int, number)]
    new = random.choice([b"", random.randbytes(1), *words])
    return data[:at] + new + data[at + random.choice([0, 1, len(new), len(new), len(data)]) :]


def _json(value, random):
    if not value or not isinstance(value, dict | list) or random.random() < 0.1:
        return random.choice(JSON_VALUES)
    if isinstance(value, list):
        return _changed_list(value, random, lambda item: _json(item, random))
    return dict(_changed_list(list(value.items()), random, lambda p: (p[0], _json(p[1], random))))


def _protobuf(parts, random):
    def change(part):
        number, wire, value = part
        if wire == fields.VARINT:
            return number, wire, random.choice(NUMBERS) % 2**64
        new = _message(value, random) if wire == fields.SIZED else random.randbytes(len(value))
        return number, wire, new

    # The envelope's header is left alone: any change to it just ends the conversation.
    kept = 1 if parts[:1] == [(1, fields.SIZED, b"\x08\xc8\x01")] else 0
    return b"".join(_field(*p) for p in parts[:kept] + _changed_list(parts[kept:], random, change))


def _field(number, wire, value):
    if wire == fields.SIZED:
        return fields._sized(number, value)
    content = fields._varint(value) if wire == fields.VARINT else value
    return fields._varint(number << 3 | wire) + content

"""The messages of API-4 to 0.16.0 as tables, and just enough protobuf to carry them."""

import struct

from tests.players.old.generations import require

# name: (number, type, first generation, last generation). A type in a list is repeated.
# fmt: off
MESSAGES = {
    "Message": {"header": (1, "Header"), "output": (2, "Output"), "input": (3, "Input")},
    "Header": {"status": (1, int)},
    "Output": {"rl": (1, "RLOutput"), "init": (2, "InitOutput")},
    "Input": {"rl": (1, "RLInput"), "init": (2, "InitInput")},
    "InitOutput": {
        "name": (1, str), "version": (2, str), "brains": (5, ["Brain"]),
        "parameters": (6, "Parameters", 4, 12), "package_version": (7, str, 15, 16),
    },
    "InitInput": {"seed": (1, int), "version": (2, str, 15, 16)},
    "Parameters": {"floats": (1, ["Parameter"])},
    "Parameter": {"key": (1, str), "value": (2, float)},
    "RLOutput": {
        "global_done": (1, int, 4, 10), "infos": (2, ["InfoEntry"]),
        "side_channel": (3, bytes, 13, 16),
    },
    "InfoEntry": {"key": (1, str), "value": (2, "InfoList")},
    "InfoList": {"items": (1, ["Info"])},
    "Info": {
        "vector": (1, [float], 4, 11), "images": (2, [bytes], 4, 10), "text": (3, str, 4, 11),
        "previous_action": (4, [float], 4, 11), "previous_text": (5, str, 4, 11),
        "memories": (6, [float], 4, 11), "reward": (7, float), "done": (8, int),
        "maxed": (9, int), "id": (10, int), "forbidden": (11, [int], 5, 16),
        "compressed": (13, ["Observation"], 11, 11), "observations": (13, ["Observation"], 12, 16),
    },
    "Observation": {
        "shape": (1, [int]), "compression": (2, int), "data": (3, bytes),
        "floats": (4, "Floats", 12, 16),
    },
    "Floats": {"data": (1, [float])},
    "RLInput": {
        "actions": (1, ["ActionEntry"]), "parameters": (2, "Parameters", 4, 12),
        "is_training": (3, int, 4, 12), "command": (4, int), "side_channel": (5, bytes, 13, 16),
    },
    "ActionEntry": {"key": (1, str), "value": (2, "ActionList")},
    "ActionList": {"items": (1, ["Action"])},
    "Action": {
        "vector": (1, [float]), "text": (2, str, 4, 11), "memories": (3, [float], 4, 11),
        "value": (4, float, 5, 16),
    },
    "Brain": {
        "vector_size": (1, int, 4, 11), "stack": (2, int, 4, 11),
        "action_size": (3, int, 4, 4), "action_sizes": (3, [int], 5, 16),
        "cameras": (4, ["Resolution"], 4, 10), "descriptions": (5, [str]),
        "continuous_actions": (6, int), "continuous_vector": (7, int, 4, 4),
        "name_in_4": (8, str, 4, 4), "type_in_4": (9, int, 4, 4),
        "name": (7, str, 5, 16), "type": (8, int, 5, 5), "is_training": (8, int, 6, 16),
    },
    "Resolution": {"width": (1, int), "height": (2, int), "gray": (3, int)},
}
# fmt: on
VARINT, FIXED64, SIZED, FIXED32 = 0, 1, 2, 5


class Codec:
    """Turns dicts into one generation's messages and back, without the fields that it lacks."""

    def __init__(self, generation):
        self.tables = {
            message: {
                name: (number, kind)
                for name, (number, kind, *span) in fields.items()
                if not span or span[0] <= generation.number <= span[1]
            }
            for message, fields in MESSAGES.items()
        }

    def encode(self, message, values):
        parts = []
        for name, (number, kind) in self.tables[message].items():
            value = values.get(name)
            if not value and not isinstance(value, dict):
                continue
            if kind in ([int], [float]):
                parts.append(_sized(number, b"".join(_scalar(kind[0], x) for x in value)))
            elif isinstance(kind, list):
                parts += [self._field(number, kind[0], item) for item in value]
            else:
                parts.append(self._field(number, kind, value))
        return b"".join(parts)

    def decode(self, message, data):
        """An absent scalar reads as its zero, and an absent message as None."""
        table = self.tables[message]
        names = {number: name for name, (number, _) in table.items()}
        values = {name: _zero(kind) for name, (_, kind) in table.items()}
        for number, wire, raw in _split(data):
            if number not in names:
                continue
            name = names[number]
            kind = table[name][1]
            if kind == [float]:
                values[name] += struct.unpack(f"<{len(raw) // 4}f", raw)
            elif isinstance(kind, list):
                values[name].append(self._value(kind[0], wire, raw))
            else:
                values[name] = self._value(kind, wire, raw)
        return values

    def _field(self, number, kind, value):
        if kind in (int, float):
            return _varint(number << 3 | _wire(kind)) + _scalar(kind, value)
        if kind is not bytes:
            value = value.encode() if kind is str else self.encode(kind, value)
        return _sized(number, value)

    def _value(self, kind, wire, raw):
        require(wire == _wire(kind), f"wire type {wire} for a {kind}")
        if kind is int:
            return (raw + 2**31) % 2**32 - 2**31
        if kind is float:
            return struct.unpack("<f", raw)[0]
        if kind is bytes:
            return raw
        return raw.decode() if kind is str else self.decode(kind, raw)


def _wire(kind):
    return {int: VARINT, float: FIXED32}.get(kind, SIZED)


def _zero(kind):
    if isinstance(kind, list):
        return []
    return None if isinstance(kind, str) else kind()


def _scalar(kind, value):
    return struct.pack("<f", value) if kind is float else _varint(int(value) % 2**64)


def _sized(number, data):
    return _varint(number << 3 | SIZED) + _varint(len(data)) + data


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _read_varint(data, at):
    if data[at] < 128:
        return data[at], at + 1
    rest, end = _read_varint(data, at + 1)
    return data[at] & 127 | rest << 7, end


def _split(data):
    at = 0
    while at < len(data):
        tag, at = _read_varint(data, at)
        wire = tag & 7
        if wire == VARINT:
            raw, at = _read_varint(data, at)
        else:
            size, at = (
                _read_varint(data, at) if wire == SIZED else ({FIXED64: 8, FIXED32: 4}[wire], at)
            )
            raw, at = data[at : at + size], at + size
            require(len(raw) == size, "a message is cut short")
        yield tag >> 3, wire, raw

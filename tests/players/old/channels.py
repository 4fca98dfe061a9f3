"""The side channels of API-13 to 0.16.0. A raw-bytes channel sends each message back reversed."""

import struct
from uuid import UUID

from tests.players.old.generations import require

ECHO_TYPE, ECHO_UUID = 1007, UUID("0e9f1c52-6a3b-4d17-8c40-5b2f7a91d3e6")
_IDS = {
    "int": {
        "properties": struct.pack("<i", 1),
        "engine": struct.pack("<i", 2),
        "echo": struct.pack("<i", ECHO_TYPE),
    },
    "guid": {
        "properties": UUID("60ccf7d0-4f7e-11ea-b238-784f4387d1f7").bytes_le,
        "engine": UUID("e951342c-4f7e-11ea-b238-784f4387d1f7").bytes_le,
        "stats": UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520").bytes_le,
        "echo": ECHO_UUID.bytes_le,
    },
}


class Channels:
    def __init__(self, academy, note):
        self.academy, self.note = academy, note
        self.ids = _IDS.get(academy.generation.channel_ids, {})
        self.outbox = b""

    def receive(self, frames):
        names = {channel: name for name, channel in self.ids.items()}
        while frames:
            width = len(self.ids["echo"])
            channel, (payload, frames) = frames[:width], _take_sized(frames[width:])
            name = names.get(channel)
            require(name != "stats", "the stats channel takes no messages")
            if name == "engine":
                require(len(payload) == 20, f"an engine configuration of {len(payload)} bytes")
                self.note("engine", settings=list(struct.unpack("<3ifi", payload)))
            elif name == "properties":
                key, value = _take_sized(payload)
                require(len(value) == 4, f"a float property of {len(value)} bytes")
                (self.academy.parameters[key.decode("ascii")],) = struct.unpack("<f", value)
            elif name == "echo":
                self.outbox += channel + _sized(payload[::-1])
            else:
                self.note("unknown channel", id=channel.hex())

    def flush(self):
        frames, self.outbox = self.outbox, b""
        stats, self.academy.stats = self.academy.stats, []
        for key, value in stats if self.academy.generation.stats else ():
            payload = _sized(key.encode("ascii")) + struct.pack("<fi", value, 0)
            frames += self.ids["stats"] + _sized(payload)
        return frames


def _sized(data):
    return struct.pack("<i", len(data)) + data


def _take_sized(data):
    size = int.from_bytes(data[:4], "little")
    require(len(data) >= 4 + size, "a side-channel frame is cut short")
    return data[4 : 4 + size], data[4 + size :]

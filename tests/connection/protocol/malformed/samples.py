"""Valid input for each parser. A sample is a list of messages."""

import base64
import io
import json
import struct
import uuid
from contextlib import suppress
from pathlib import Path
from unittest import mock

from PIL import Image

from tests.connection.protocol.handshake import noise
from tests.connection.protocol.malformed.trainer import Trainer
from tests.connection.transport import wire
from tests.players.old import GENERATIONS, grpc_link, socket_link
from tests.players.old.player import play
from tests.scripted import asks, brain, hello, request, tick
from unity_gym import _schema as schema
from unity_gym._connection.protocol.side_channel_frames import pack, pack_numbered
from unity_gym.side_channels._channels import FLOAT_PROPERTIES_ID, property_payload
from unity_gym.side_channels._messages import Message
from unity_gym.side_channels._stats import STATS_ID

TRANSCRIPTS = Path(__file__).parents[3] / "players" / "transcripts"
IMAGE_SHAPE = (6, 8, 3)


class EnoughError(Exception):
    """Ends a recording."""


def recorded(version, scene="contract", ticks=5):
    """Return what the test player sends, with a `Trainer` in place of its connection."""
    generation, messages = GENERATIONS[version], []
    trainer = Trainer(schema.EXCHANGE_PATH if generation.transport == "grpc" else "")

    def send(data):
        if len(trainer.ticks) == ticks:
            raise EnoughError
        messages.append(data)
        trainer.feed(data)

    def receive(size=2**30):
        data = trainer.sent.pop(0)
        if data[size:]:
            trainer.sent.insert(0, data[size:])
        return data[:size]

    line = mock.Mock(sendall=send, recv=receive, call=lambda data: send(data) or receive())
    with (
        mock.patch.object(grpc_link, "GrpcClient", return_value=line),
        mock.patch.object(socket_link, "socket", **{"create_connection.return_value": line}),
        suppress(EnoughError),
    ):
        play(generation, scene, 0, mock.Mock())
    return messages


def http2():
    noises = wire.raw(6, 0, 0, bytes(8)) + wire.window_update(0, 5) + wire.settings({1: 0, 4: 100})
    split = wire.raw(1, 0, 3, b"\x83") + wire.raw(9, 4, 3) + wire.data(3, wire.prefixed(b"hi"))
    usual = wire.raw(1, 4, 5, b"\x83") + wire.window_update(5, 5) + wire.data(5, wire.prefixed(b""))
    first = wire.opening({5: 20_000}) + wire.call(1, b"hello")
    return [[first, noises, split, usual + wire.window_update(0, 5)]]


def grpc():
    crowd = [asks(number, reward=1, forbidden=(0, 1, 0)) for number in range(9)]
    samples = [[hello(), request({}), tick(crowd, [brain(branches=(3,))]), tick(crowd)]]
    for file in sorted(TRANSCRIPTS.glob("*/exchanges.jsonl")):
        exchanges = map(json.loads, file.read_text().splitlines()[:5])
        samples.append([base64.b64decode(exchange["request"]) for exchange in exchanges])
    return samples


def old_grpc():
    versions = ["API-4", "API-5", "API-10", "API-11", "API-12", "API-13", "API-14", "0.16.0"]
    return [*map(recorded, versions), recorded("API-4", "states")]


def socket_json():
    others = [("API-1", "states"), ("API-2", "timed"), ("API-3", "walkers")]
    return [*map(recorded, ["API-1", "API-2", "API-3"]), *(recorded(*each) for each in others)]


def image_file(kind="PNG", mode="RGB"):
    file = io.BytesIO()
    Image.fromarray(noise(*IMAGE_SHAPE)).convert(mode).save(file, kind)
    return file.getvalue()


def images():
    pngs = [[image_file(mode=mode)] for mode in ("RGB", "RGBA", "L", "P")]
    return [*pngs, [image_file("JPEG")], [image_file(), image_file()]]


def side_channels():
    number = property_payload("score", 1.5)
    messages = [Message(STATS_ID, number + struct.pack("<i", 2))]
    messages += [Message(FLOAT_PROPERTIES_ID, number), Message(uuid.UUID(int=7), number)]
    numbered = [Message(uuid.UUID(int=1), number), Message(uuid.UUID(int=7), b"")]
    return [[pack(messages), pack_numbered(numbered)]]

"""Each parser as a function of a list of messages, for Hypothesis and for `tools/fuzz.py`."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from tests.connection.protocol.malformed import samples
from tests.connection.protocol.malformed.trainer import played
from tests.connection.transport import wire
from tests.demos import fuzzing as demo
from unity_gym import _schema as schema
from unity_gym._connection.protocol import image_files, images
from unity_gym._connection.protocol.side_channel_frames import (
    pack,
    pack_numbered,
    unpack,
    unpack_numbered,
)
from unity_gym._connection.protocol.side_channel_manager import SideChannelManager
from unity_gym.errors import DemoError, ProtocolError, SceneError
from unity_gym.side_channels import FloatPropertiesChannel, RawBytesChannel, StatsSideChannel


class Target(NamedTuple):
    parse: Callable
    samples: Callable
    refusals: tuple  # the only exceptions that `parse` may raise


def read_frames(reads):
    served = wire.Served(max_message_bytes=2**20)
    for read in reads:
        if served.feed(read) is not None:
            served.server.reply(b"reply")
        served.drain()


def read_images(files):
    data = b"".join(files)
    image_files.size(data)
    size = samples.IMAGE_SHAPE[:2]
    for channels in (3, 1):
        assert images.decode(data, (*size, channels)).shape == (*size, channels)
    stacked = (0, 1, 2, 3, -1, -1, 4, 5, 6, 7, -1, -1)
    for channels, mapping in [(2, (0, 0, 0, 1, 1, 1)), (4, ()), (8, stacked)]:
        with suppress(image_files.BadImageError):  # not every sample has so many channels
            assert images.decode(data, (*size, channels), mapping).shape == (*size, channels)


def read_side_channels(fields):
    channels = [StatsSideChannel(), FloatPropertiesChannel(), RawBytesChannel(uuid.UUID(int=7))]
    manager = SideChannelManager([*channels, FloatPropertiesChannel(uuid.UUID(int=1))])
    for data in fields:
        for read, write in [(unpack, pack), (unpack_numbered, pack_numbered)]:
            with suppress(ProtocolError):
                messages = read(data)
                assert write(messages) == data
                manager.deliver(messages)


def read_calls(requests):
    played(schema.EXCHANGE_PATH, requests)


# A player may say goodbye, and may ask for more actions than Unity would take in a reply.
_OF_A_DIALOGUE = (ProtocolError, ConnectionAbortedError, SceneError)
TARGETS = {
    "http2": Target(read_frames, samples.http2, (ProtocolError, ConnectionError)),
    "grpc": Target(read_calls, samples.grpc, _OF_A_DIALOGUE),
    "old_grpc": Target(read_calls, samples.old_grpc, _OF_A_DIALOGUE),
    "socket_json": Target(lambda reads: played("", reads), samples.socket_json, _OF_A_DIALOGUE),
    "images": Target(read_images, samples.images, (image_files.BadImageError,)),
    "side_channels": Target(read_side_channels, samples.side_channels, ()),
    "demo": Target(demo.read_demo, demo.fuzz_samples, (DemoError,)),
}

"""A conversation past its handshake, for tests that write the messages by hand."""

import io

import numpy as np
from PIL import Image

from tests.scripted import KEY, asks, brain, hello, request, tick
from unity_gym._connection.protocol import GrpcCodec, InitConfig
from unity_gym._options import DecodingOptions
from unity_gym._reporting import Warnings


def greeted(protocol="1.5.0", package="4.0.0", messages=(), **decoding):
    """Return the conversation, and the list that gathers what it sends."""
    sent = []
    greeting = InitConfig(42, 3, messages)
    talk = GrpcCodec(sent.append, greeting, DecodingOptions(decoding), Warnings())
    talk.feed(hello(protocol, package))
    talk.feed(request({}))
    return talk, sent


def decoded(*observations, **settings):
    """Return the array for one sensor, of which each agent sends one of `observations`."""
    reports = [asks(number, [each]) for number, each in enumerate(observations)]
    (sensor,) = greeted(**settings)[0].feed(tick(reports, [brain()])).records[KEY].observations
    return sensor


def png(*frames, shape, name="camera", chunks=None, **more):
    data = io.BytesIO()
    for frame in frames:
        Image.fromarray(frame).save(data, "PNG", pnginfo=chunks)
    compressed = {"compression_type": 1, "compressed_data": data.getvalue()}
    return {"name": name, "shape": shape, **compressed, **more}


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)

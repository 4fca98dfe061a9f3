"""From a gRPC client's socket to the env's caller, with no layer left out."""

import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from tests.connection.protocol.handshake import noise, png
from tests.scripted import asks, brain, floats, hello, request, tick
from unity_gym import UnityEnv, _schema
from unity_gym.errors import ProtocolError


@pytest.fixture
def player_port():
    """A function that starts a player which sends the given messages, and returns its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [("grpc.enable_http_proxy", 0), ("grpc.initial_reconnect_backoff_ms", 100)]

    def send(messages):
        exchange = channel.unary_unary(_schema.EXCHANGE_PATH)
        for message in messages:
            exchange(message, wait_for_ready=True)

    def start(*messages):
        thread.submit(send, messages)
        return port

    with (
        ThreadPoolExecutor(1) as thread,
        grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel,
    ):
        yield start


def test_a_step_of_ten_megabytes_is_decoded_exactly(player_port):
    def sensors(seed):
        return noise(1080, 1920, 3, seed=seed), noise(1_000_000, seed=seed).astype(np.float32)

    def message(seed, brains=()):
        pixels, vector = sensors(seed)
        return tick([asks(0, [png(pixels, shape=(3, 1080, 1920)), floats(vector)])], brains)

    step = message(2)
    assert len(step) > 10_000_000
    with UnityEnv(None, port=player_port(hello(), request({}), message(1, [brain()]), step)) as env:
        env.reset()
        observation = env.step([0])[0]
    for got, sent in zip(observation.values(), sensors(2), strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)


def test_a_player_of_an_unknown_version_is_refused_at_its_first_message(player_port):
    with pytest.raises(ProtocolError, match=r"(?s)(?=.*9\.0\.0)(?=.*1\.5\.0)"):
        UnityEnv(None, port=player_port(hello(protocol="9.0.0")), timeout=30)

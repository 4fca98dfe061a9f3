"""The transport against gRPC core 1.10, which is the native library inside Unity's builds."""

import os
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.conftest import folder_from
from tests.connection.transport.peers import accept, hang_up, listen, next_request
from tests.connection.transport.test_clients import SIZES, messages
from tests.connection.transport.wire import PATH
from unity_gym.errors import ProtocolError


@contextmanager
def connected(*options, **limits):
    """Yield the client's process, and our end once its first call has been read."""
    python = folder_from("UNITY_GYM_OLD_GRPC", "grpcio 1.10") / "bin" / "python"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with closing(listen(**limits)) as listener:
        command = [python, Path(__file__).with_name("client.py"), str(listener.port), PATH]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen([*command, *options], env=environment, text=True, **pipes) as client:
            try:
                with closing(accept(listener, 60)) as connection:
                    assert next_request(connection) == b"first"
                    yield client, connection
            finally:
                client.kill()


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        (SIZES, []),
        (range(3000), []),
        ([5, 200_000], ["grpc.http2.lookahead_bytes=16", "grpc.http2.bdp_probe=0"]),
    ],
    ids=["all sizes", "many calls", "tiny window"],
)
def test_messages_arrive_whole_both_ways(sizes, options):
    with connected(*options) as (client, connection):
        for message in messages(sizes):
            connection.send(message)
            assert next_request(connection) == message[::-1]
        connection.send(b"last")
        hang_up(connection)
        assert client.communicate(timeout=60)[0] == "1.10.1\n"
        assert client.returncode == 0


def test_an_oversize_message_is_refused_and_the_call_fails():
    with connected(max_message_bytes=1000) as (client, connection):
        connection.send(bytes(2000))
        with pytest.raises(ProtocolError, match="2,000 bytes"):
            next_request(connection)
        hang_up(connection)
        assert "StatusCode." in client.communicate(timeout=60)[1]
        assert client.returncode == 1


def test_a_client_that_is_killed_is_a_connection_error():
    with connected() as (client, connection):
        client.kill()
        with pytest.raises(ConnectionError):
            next_request(connection)

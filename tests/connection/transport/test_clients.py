"""Whole conversations with two independent clients, each in a thread of its own."""

import random
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from h2.settings import SettingCodes

from tests.connection.transport.peers import H2Client, accept, dial, hang_up, listen, next_request
from tests.connection.transport.wire import PATH
from unity_gym.errors import ProtocolError

SIZES = [0, 1, 16_379, 16_380, 65_531, 300_000, 10_000_000, 7]


def messages(sizes):
    return [random.Random(size).randbytes(size) for size in sizes]


def grpc_method(own, listener, path=PATH, options=(), **channel_options):
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0), *options]
    channel = own(grpc.insecure_channel(f"localhost:{listener.port}", options, **channel_options))
    return channel.unary_unary(path)


def assert_reverses(listener, call, requests):
    """Answer each request with its reverse, and check both directions."""
    with ThreadPoolExecutor(1) as thread:
        replies = thread.submit(lambda: [call(request) for request in [*requests, b"bye"]])
        connection = accept(listener, 10)
        try:
            for request in requests:
                assert next_request(connection) == request
                connection.send(request[::-1])
            assert next_request(connection) == b"bye"
            connection.send(b"last")
        finally:
            hang_up(connection)
        assert replies.result() == [*(request[::-1] for request in requests), b"last"]


def test_grpcio_trades_messages_of_all_sizes(own, listener):
    assert_reverses(listener, grpc_method(own, listener), messages(SIZES))


def test_grpcio_makes_many_calls(own, listener):
    assert_reverses(listener, grpc_method(own, listener), messages(range(600)))


def test_grpcio_with_a_tiny_window_gets_whole_replies(own, listener):
    options = [("grpc.http2.lookahead_bytes", 16), ("grpc.http2.bdp_probe", 0)]
    assert_reverses(listener, grpc_method(own, listener, options=options), messages([5, 200_000]))


@pytest.mark.parametrize(
    ("settings", "padding", "sizes"),
    [
        (None, None, SIZES),
        (None, 255, SIZES[:6]),
        ({SettingCodes.INITIAL_WINDOW_SIZE: 9}, None, [0, 100, 1_000]),
        (
            {SettingCodes.MAX_FRAME_SIZE: 2**24 - 1, SettingCodes.HEADER_TABLE_SIZE: 0},
            0,
            [1, 10**6],
        ),
    ],
    ids=["defaults", "padding", "tiny window", "large frames and no table"],
)
def test_h2_trades_messages(own, listener, settings, padding, sizes):
    client = H2Client(own(dial(listener)), settings)
    assert_reverses(listener, lambda request: client.call(request, padding), messages(sizes))


def accept_and_answer(own, listener, method):
    first = method.future(b"")
    connection = own(accept(listener, 10))
    assert next_request(connection) == b""
    connection.send(b"")
    assert first.result(10) == b""
    return connection


def test_a_cancelled_call_is_a_connection_error(own, listener):
    call = grpc_method(own, listener).future(b"hello")
    connection = own(accept(listener, 10))
    assert next_request(connection) == b"hello"
    call.cancel()
    with pytest.raises(ConnectionError, match="cancelled"):
        next_request(connection)


def test_a_compressed_message_is_refused_and_the_client_is_told(own, listener):
    method = grpc_method(own, listener)
    connection = accept_and_answer(own, listener, method)
    call = method.future(bytes(10_000), compression=grpc.Compression.Gzip)
    with pytest.raises(ProtocolError, match="compressed"):
        next_request(connection)
    hang_up(connection)
    assert call.exception(10).code() == grpc.StatusCode.UNAVAILABLE


def test_an_oversize_message_names_the_option(own):
    listener = own(listen(max_message_bytes=1_000_000))
    method = grpc_method(own, listener)
    connection = accept_and_answer(own, listener, method)
    call = method.future(bytes(10_000_000))
    with pytest.raises(ProtocolError, match=r"10,000,000 bytes.*`max_message_bytes`"):
        next_request(connection)
    call.cancel()


def test_a_call_to_another_service_fails_and_does_not_win(own, listener):
    call = grpc_method(own, listener, "/grpc.health.v1.Health/Check").future(b"", timeout=10)
    while not call.done():
        assert accept(listener, 0.02) is None
    assert call.code() == grpc.StatusCode.UNAVAILABLE
    assert "/grpc.health.v1.Health/Check" in listener.last_refusal

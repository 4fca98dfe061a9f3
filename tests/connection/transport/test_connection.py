import os
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hyperframe.frame import DataFrame

from tests.connection.transport.peers import (
    accept,
    dial,
    hang_up,
    listen,
    next_request,
    read_to_end,
    wait,
)
from tests.connection.transport.wire import PATH, call, opening, parse, prefixed, raw, window_update

WIDE_OPEN = opening({4: 2**30, 5: 2**20}) + window_update(0, 2**30)


def connect(own, listener):
    peer = own(dial(listener, WIDE_OPEN + call(1, b"hello")))
    return own(accept(listener, 10)), peer


@pytest.fixture
def pair(own, listener):
    """A connection whose first request has been read, and its peer's socket."""
    connection, peer = connect(own, listener)
    listener.close()
    assert connection.read() == b"hello"
    return connection, peer


def bodies(sent):
    return b"".join(frame.data for frame in parse(sent) if isinstance(frame, DataFrame))


def test_the_first_request_waits_for_read(own, listener):
    connection, _ = connect(own, listener)
    assert connection.path == PATH
    assert wait(connection, 0)
    assert wait(connection, 0)
    assert connection.read() == b"hello"
    assert not wait(connection, 0)


def test_a_silent_peer_costs_wait_its_time_and_read_none(pair):
    connection, _ = pair
    start = time.monotonic()
    assert not wait(connection, 0.05)
    assert connection.read() is None
    assert 0.04 < time.monotonic() - start < 2


def test_half_a_request_is_not_yet_a_request(pair):
    connection, peer = pair
    connection.send(b"")
    sent = call(3, b"second")
    peer.sendall(sent[:-1])
    assert wait(connection, 10)
    assert connection.read() is None
    assert not wait(connection, 0)
    peer.sendall(sent[-1:])
    assert next_request(connection) == b"second"


def test_a_ping_is_answered_while_a_call_is_held(pair):
    connection, peer = pair
    peer.recv(65_536)
    peer.sendall(raw(6, 0, 0, b"12345678"))
    assert wait(connection, 10)
    assert connection.read() is None
    assert peer.recv(65_536) == raw(6, 1, 0, b"12345678")


def test_a_reply_to_a_frozen_peer_does_not_block_and_arrives_when_it_thaws(pair):
    connection, peer = pair
    reply = bytes(range(256)) * 120_000
    connection.send(reply)
    while wait(connection, 0.05):
        assert connection.read() is None

    def thaw():
        sent = bytearray()
        while not sent.endswith(b"grpc-status\x010"):
            sent += peer.recv(2**20)
        peer.sendall(call(3, b"thawed"))
        return bodies(sent)

    with ThreadPoolExecutor(1) as thread:
        received = thread.submit(thaw)
        assert next_request(connection) == b"thawed"
        assert received.result() == prefixed(reply)
    assert not wait(connection, 0)


def test_close_does_not_wait_long_for_a_frozen_peer(pair):
    connection, _ = pair
    connection.send(bytes(30_000_000))
    start = time.monotonic()
    connection.close()
    connection.close()
    assert time.monotonic() - start < 2


@pytest.mark.parametrize("abruptly", [False, True])
def test_a_dead_peer_is_reported_by_read_and_not_by_send(pair, abruptly):
    connection, peer = pair
    peer.recv(65_536)
    if abruptly:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()
    assert wait(connection, 10)
    connection.send(b"too late")
    with pytest.raises(ConnectionError):
        next_request(connection)


def test_the_last_reply_arrives_without_a_reset_despite_unread_bytes(pair):
    connection, peer = pair
    peer.sendall(raw(0xEE, 0, 0, bytes(1_000)))
    assert wait(connection, 10)
    connection.send(b"goodbye")
    hang_up(connection)
    assert bodies(read_to_end(peer)) == prefixed(b"goodbye")
    assert peer.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_closing_in_a_forked_child_leaves_the_parent_alone(own, listener):
    connection, peer = connect(own, listener)
    assert connection.read() == b"hello"
    connection.send(b"")
    peer.sendall(call(3, b"for the parent"))
    if (child := os.fork()) == 0:
        try:
            connection.close()
            listener.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert next_request(connection) == b"for the parent"
    connection.send(b"still here")
    connection.close()
    assert bodies(read_to_end(peer)) == prefixed(b"") + prefixed(b"still here")
    assert connect(own, listener)[0].read() == b"hello"


def test_descriptors_above_1024_work(own):
    resource = pytest.importorskip("resource")
    limits = soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2_048), hard))
    try:
        while own(socket.socket()).fileno() < 1_024:
            pass
        connection, peer = connect(own, own(listen()))
        assert connection.read() == b"hello"
        connection.send(b"")
        peer.sendall(call(3, b"high"))
        assert next_request(connection) == b"high"
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_an_exception_just_after_sending_arrives_and_no_byte_is_sent_twice(pair, monkeypatch):
    def send_and_be_interrupted(own_socket, data):
        monkeypatch.undo()
        own_socket.send(data)
        raise TimeoutError  # as a signal handler does, once the system call has returned

    connection, peer = pair
    monkeypatch.setattr(socket.socket, "send", send_and_be_interrupted)
    with pytest.raises(TimeoutError):
        connection.send(b"once")
    hang_up(connection)
    assert bodies(read_to_end(peer)) == prefixed(b"once")

import errno
import gc
import socket
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.connection.transport.peers import accept, dial, listen, read_to_end
from tests.connection.transport.wire import PREFACE, call, headers, opening, raw
from unity_gym.errors import LaunchError

PLAYER = opening() + call(1, b"player")


def listening_on(port):
    sockets = psutil.Process().net_connections("tcp")
    return {s.laddr.ip for s in sockets if s.status == "LISTEN" and s.laddr.port == port}


def has_ipv6():
    with suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


def test_by_default_a_player_is_heard_on_every_loopback_address_and_no_other(own, listener):
    addresses = {"127.0.0.1", "::1"} if has_ipv6() else {"127.0.0.1"}
    assert listening_on(listener.port) == addresses
    for address in addresses:
        own(dial(listener, PLAYER, address))
        assert own(accept(listener, 10)).read() == b"player"


def test_a_given_host_is_the_only_address(own):
    assert listening_on(own(listen("127.0.0.1")).port) == {"127.0.0.1"}


def refuse_ipv6(monkeypatch, codes):
    """Make the next attempts to listen on IPv6 fail with `codes`."""
    create_server = socket.create_server

    def refusing(address, family):
        if family == socket.AF_INET6 and codes:
            raise OSError(codes.pop(0), "refused")
        return create_server(address, family=family)

    monkeypatch.setattr(socket, "create_server", refusing)


def test_a_machine_without_ipv6_listens_on_ipv4(own, monkeypatch):
    refuse_ipv6(monkeypatch, [errno.EADDRNOTAVAIL])
    assert listening_on(own(listen()).port) == {"127.0.0.1"}


def test_a_free_port_is_one_that_is_free_on_ipv6_too(own, monkeypatch):
    refuse_ipv6(monkeypatch, codes := [errno.EADDRINUSE] * 3)
    assert "127.0.0.1" in listening_on(own(listen()).port)
    assert codes == []


def test_a_fixed_port_taken_on_ipv6_alone_is_in_use(listener, monkeypatch):
    listener.close()
    refuse_ipv6(monkeypatch, [errno.EADDRINUSE])
    with pytest.raises(LaunchError, match="in use"):
        listen(port=listener.port)
    assert listening_on(listener.port) == set()


def test_a_host_that_cannot_be_listened_on_is_a_launch_error(monkeypatch):
    refuse_ipv6(monkeypatch, [errno.EADDRNOTAVAIL])
    with pytest.raises(LaunchError, match=r"Cannot listen on ::1.*`host`"):
        listen("::1")


def test_a_port_out_of_range_is_the_callers_mistake():
    with pytest.raises(ValueError, match="65536"):
        listen(port=65_536)


def test_a_port_in_use_is_a_launch_error_with_the_cure(listener):
    with pytest.raises(LaunchError, match=rf"Port {listener.port} is in use.*another `port`"):
        listen(port=listener.port)


def test_a_port_can_be_used_again_at_once(own, listener):
    peer = dial(listener, PLAYER)
    accept(listener, 10).close()
    read_to_end(peer)
    peer.close()
    listener.close()
    listener.close()
    again = own(listen(port=listener.port))
    own(dial(again, PLAYER))
    assert own(accept(again, 10)).read() == b"player"


def test_nothing_is_accepted_until_it_has_called(own, listener):
    start = time.monotonic()
    assert accept(listener, 0.05) is None
    assert 0.05 <= time.monotonic() - start < 2
    own(dial(listener))
    assert accept(listener, 0.05) is None


def test_a_first_call_may_span_several_accepts(own, listener):
    peer = own(dial(listener, PLAYER[:-1]))
    assert accept(listener, 0.02) is None
    peer.sendall(PLAYER[-1:])
    assert own(accept(listener, 10)).read() == b"player"


@pytest.mark.parametrize(
    ("sent", "refusal"),
    [
        pytest.param(b"", None, id="silent"),
        pytest.param(PREFACE[:9], None, id="half a preface"),
        pytest.param(PLAYER[:-1], None, id="half a call"),
        pytest.param(b"\x16\x03\x01", "does not speak HTTP/2", id="TLS"),
        pytest.param(b"GET / HTTP/1.1\r\n\r\n", "GET /", id="HTTP/1"),
        pytest.param(opening() + call(1, b"", "/a.B/C"), "/a.B/C", id="another service"),
    ],
)
def test_a_stray_neither_wins_nor_stalls(own, listener, sent, refusal):
    own(dial(listener, sent))
    assert accept(listener, 0.02) is None
    own(dial(listener, PLAYER))
    own(dial(listener, sent))
    assert own(accept(listener, 10)).read() == b"player"
    assert refusal in listener.last_refusal if refusal else listener.last_refusal is None


def test_a_stray_that_hangs_up_is_forgotten(own, listener):
    dial(listener).close()
    assert accept(listener, 0.02) is None
    assert listener.last_refusal == "The player closed the connection."


def test_in_a_crowd_of_strays_the_oldest_make_room_for_the_player(own, listener):
    strays = [own(dial(listener)) for _ in range(60)]
    own(dial(listener, PLAYER))
    assert own(accept(listener, 10)).read() == b"player"
    assert [stray.recv(1) for stray in strays[:29]] == [b""] * 29


@pytest.mark.parametrize("kind", [0, 0xEE], ids=["message", "extension"])
def test_a_stray_that_keeps_sending_is_cut_off_before_it_takes_much_memory(own, listener, kind):
    flood = raw(kind, 0, 1, b"\0\x0f\0\0\0" + bytes(16_000_000))
    peer = own(dial(listener, opening() + headers(1)))
    tracemalloc.start()
    try:
        with ThreadPoolExecutor(1) as thread:
            sending = thread.submit(peer.sendall, flood)
            while not sending.done():
                assert accept(listener, 0.02) is None
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert isinstance(sending.exception(), ConnectionError)
    assert "first call is over" in listener.last_refusal
    assert peak < 4 * 2**20


@pytest.mark.skipif(not psutil.POSIX, reason="counts file descriptors")
def test_closing_releases_every_descriptor():
    gc.collect()
    before = psutil.Process().num_fds()
    listener = listen()
    peers = [dial(listener, sent) for sent in (b"", PREFACE, b"junk", PLAYER)]
    connection = accept(listener, 10)
    for resource in (listener, *peers, connection):
        resource.close()
    assert psutil.Process().num_fds() <= before

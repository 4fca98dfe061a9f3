"""Whatever bytes come, the outcome is a request, a `ProtocolError` or a `ConnectionError`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.connection.transport import wire
from unity_gym._connection.transport import http2
from unity_gym._connection.transport.fast_path import match_usual_call
from unity_gym._connection.transport.http2_frames import FrameReader
from unity_gym.errors import ProtocolError

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)

frames = st.builds(
    wire.raw,
    kind=st.integers(0, 10),
    flags=st.sampled_from([0, 1, 4, 5, 8, 9, 0x0C, 0x24, 0x2D]),
    stream=st.integers(0, 5),
    payload=st.binary(max_size=14) | st.sampled_from([wire.header_block(), wire.prefixed(b"x")]),
)
mutations = st.lists(st.tuples(st.integers(0, 400), st.binary(max_size=3)), max_size=3)


def usual_call(stream, message):
    return (
        wire.raw(1, 4, stream, b"\x83")
        + wire.window_update(stream, 5)
        + wire.data(stream, wire.prefixed(message))
        + wire.window_update(0, 5)
    )


def outcome(served, reads):
    """Return all that can be seen of how the server takes `reads` and then answers."""
    try:
        request = served.feed(*reads)
    except (ProtocolError, ConnectionError) as error:
        return type(error)
    if request is not None:
        served.server.reply(bytes(70_000))
    return request, served.drain()


def assert_splitting_changes_nothing(make_server, sent, cut):
    assert outcome(make_server(), [sent]) == outcome(make_server(), [sent[:cut], sent[cut:]])


@quick
@given(st.lists(frames | st.binary(max_size=20), max_size=5), st.integers(0, 60), st.booleans())
def test_arbitrary_frames_have_one_outcome_however_they_are_split(pieces, cut, in_a_call):
    sent = (wire.raw(1, 4, 3) if in_a_call else b"") + b"".join(pieces)
    assert_splitting_changes_nothing(wire.after_one_call, sent, cut)


@quick
@given(mutations, st.integers(0, 200))
def test_a_mutated_opening_has_one_outcome_however_it_is_split(changes, cut):
    sent = bytearray(wire.opening({4: 100, 5: 20_000}) + wire.call(1, b"hello"))
    for at, replacement in changes:
        at %= len(sent)
        sent[at : at + len(replacement)] = replacement
    assert_splitting_changes_nothing(wire.Served, bytes(sent), cut)


@quick
@given(st.binary(max_size=40))
def test_an_arbitrary_header_block_is_a_protocol_error(block):
    with pytest.raises(ProtocolError):
        wire.Served().feed(wire.opening() + wire.raw(1, 4, 1, block))


def test_the_usual_call_is_recognized():
    assert match_usual_call(memoryview(usual_call(7, b"hello"))) == (7, 5, 5, b"hello")


def test_the_usual_call_is_not_read_frame_by_frame(monkeypatch):
    served = wire.after_one_call()
    monkeypatch.delattr(FrameReader, "frames")
    assert served.feed(usual_call(3, b"hi")) == b"hi"


@pytest.mark.parametrize("stream_window", [100, 2**30])
def test_the_shortcut_equals_the_general_path_for_every_flipped_bit(stream_window):
    # A read that is split never takes the shortcut.
    usual = usual_call(3, b"hi")
    for bit in range(8 * len(usual)):
        sent = (int.from_bytes(usual, "big") ^ 1 << bit).to_bytes(len(usual), "big")
        assert_splitting_changes_nothing(lambda: wire.after_one_call({4: stream_window}), sent, 1)


@pytest.mark.parametrize(
    "sent",
    [
        usual_call(1, b""),
        usual_call(4, b""),
        usual_call(3, bytes(11)),
        usual_call(3, bytes(10)),
        usual_call(3, b"") + b"\0",
        usual_call(3, b"")[:-4] + bytes(4),
        usual_call(3, b"")[:-4] + b"\x7f\xff\xff\xff",
        usual_call(3, b"").replace(wire.window_update(3, 5), wire.window_update(3, 0)),
        usual_call(3, b"").replace(wire.window_update(3, 5), wire.window_update(3, 2**31 - 1)),
    ],
    ids=range(9),
)
def test_the_shortcut_equals_the_general_path_at_its_limits(sent):
    assert_splitting_changes_nothing(lambda: wire.after_one_call(max_message_bytes=10), sent, 1)


def test_the_shortcut_counts_towards_the_receive_window(monkeypatch):
    monkeypatch.setattr(http2, "_TOP_UP_BYTES", 300)
    served = wire.after_one_call()
    for stream in (3, 5, 7):
        served.drain()
        served.feed(usual_call(stream, bytes(95)))
        served.server.reply(b"")
    assert served.drain().startswith(wire.window_update(0, 305))


def test_a_usual_call_inside_another_frame_is_not_a_call():
    inner = usual_call(3, b"hi")
    assert wire.after_one_call().feed(wire.raw(0xEE, 0, 0, inner)[:9], inner) is None

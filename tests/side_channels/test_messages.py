import math
import uuid
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unity_gym._connection.protocol.side_channel_frames import pack, unpack
from unity_gym.errors import ProtocolError
from unity_gym.side_channels import (
    FloatPropertiesChannel,
    IncomingMessage,
    OutgoingMessage,
    StatsSideChannel,
)
from unity_gym.side_channels._engine import ENGINE_ID
from unity_gym.side_channels._messages import Message
from unity_gym.side_channels._parameters import read_parameter

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

VALUES = [
    ("bool", True, "01"),
    ("bool", False, "00"),
    ("int32", -2, "feffffff"),
    ("int32", 2**31 - 1, "ffffff7f"),
    ("float32", -1.5, "0000c0bf"),
    ("float32", math.inf, "0000807f"),
    ("string", "", "00000000"),
    ("string", "Hi", "02000000 4869"),
    ("float32_list", [], "00000000"),
    ("float32_list", [1.0, 2.0], "02000000 0000803f 00000040"),
]
FRAME = bytes.fromhex("2c3451e9 7e4f ea11 b238784f4387d1f7 08000000 020000000000a041")


def test_values_are_written_end_to_end_in_unitys_layout():
    message = OutgoingMessage()
    for kind, value, _ in VALUES:
        getattr(message, f"write_{kind}")(value)
    assert message.buffer == bytes.fromhex("".join(encoded for *_, encoded in VALUES))


def test_values_are_read_back_in_order():
    payload = bytes.fromhex("".join(encoded for *_, encoded in VALUES))
    message = IncomingMessage(b"skip" + payload, offset=4)
    assert [getattr(message, f"read_{kind}")() for kind, *_ in VALUES] == [v for _, v, _ in VALUES]
    assert message.get_raw_bytes() == b"skip" + payload


def test_numpy_values_are_numbers():
    message = OutgoingMessage()
    message.write_bool(np.True_)
    message.write_int32(np.int64(3))
    message.write_float32_list(np.array([0.1]))
    assert message.buffer == bytes.fromhex("01 03000000 01000000 cdcccc3d")


@pytest.mark.parametrize(
    ("kind", "default", "given_default"),
    [
        ("bool", False, True),
        ("int32", 0, 7),
        ("float32", 0.0, 0.5),
        ("string", "", "none"),
        ("float32_list", [], [1.0]),
    ],
)
def test_a_read_at_the_end_gives_the_default(kind, default, given_default):
    read = getattr(IncomingMessage(b""), f"read_{kind}")
    assert read() == default
    assert read(default_value=given_default) == given_default


@pytest.mark.parametrize(
    ("kind", "payload", "complaint"),
    [
        ("int32", "010000", "an int32"),
        ("float32", "01", "a float32"),
        ("string", "03000000 4869", "string of 3"),
        ("string", "ffffffff 4869", "string of -1"),
        ("string", "01000000 e9", "not ASCII"),
        ("float32_list", "02000000 0000803f", "list of 2"),
        ("float32_list", "ffffff7f", "list of 2147483647"),
        ("float32_list", "ffffffff", "list of -1"),
    ],
)
def test_a_broken_value_is_a_protocol_error(kind, payload, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        getattr(IncomingMessage(bytes.fromhex(payload)), f"read_{kind}")()


@pytest.mark.parametrize(
    ("method", "value", "error"),
    [
        ("write_int32", 1.0, TypeError),
        ("write_int32", 2**31, ValueError),
        ("write_int32", -(2**31) - 1, ValueError),
        ("write_float32", "1.5", TypeError),
        ("write_float32", None, TypeError),
        ("write_float32", 1e39, ValueError),
        ("write_float32", 10**400, ValueError),
        ("write_float32_list", [1.0, "x"], TypeError),
        ("write_string", "café", ValueError),
        ("write_string", b"bytes", TypeError),
        ("set_raw_bytes", 3, TypeError),
        ("set_raw_bytes", "text", TypeError),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_value_writes_nothing(method, value, error):
    message = OutgoingMessage()
    message.write_bool(True)
    with pytest.raises(error, match="must"):
        getattr(message, method)(value)
    assert message.buffer == b"\x01"


def test_raw_bytes_replace_earlier_writes_with_a_warning():
    message = OutgoingMessage()
    message.write_int32(1)
    with pytest.warns(UserWarning, match="discards"):
        message.set_raw_bytes(b"raw")
    assert message.buffer == b"raw"


def test_a_frame_has_its_id_in_dotnet_order():
    message = Message(ENGINE_ID, bytes.fromhex("020000000000a041"))
    assert pack([message]) == FRAME
    assert unpack(FRAME) == [message]


@quick
@given(st.lists(st.builds(Message, st.builds(uuid.UUID, int=st.integers(0, 2**127)), st.binary())))
def test_unpack_undoes_pack(messages):
    assert unpack(pack(messages)) == messages


def test_a_frame_cut_anywhere_is_a_protocol_error():
    for cut in range(1, len(FRAME)):
        with pytest.raises(ProtocolError, match="too few" if cut < 20 else "declares 8 bytes"):
            unpack(FRAME + FRAME[:cut])


def test_a_negative_length_is_a_protocol_error():
    with pytest.raises(ProtocolError, match="declares -20 bytes"):
        unpack(bytes(16) + (-20).to_bytes(4, "little", signed=True))


@quick
@given(st.lists(st.binary(max_size=8) | st.sampled_from([bytes(4), b"\1\0\0\0k"])).map(b"".join))
def test_arbitrary_bytes_raise_nothing_but_protocol_errors(payload):
    with suppress(ProtocolError):
        assert pack(unpack(payload)) == payload
    with suppress(ProtocolError):
        read_parameter(payload)
    with suppress(ProtocolError):
        IncomingMessage(payload).read_float32_list()
    for channel in StatsSideChannel(), FloatPropertiesChannel():
        with suppress(ProtocolError):
            channel.on_message_received(IncomingMessage(payload))

import copy
import math
import pickle
import uuid

import pytest

from unity_gym.errors import ProtocolError
from unity_gym.side_channels import (
    EngineConfig,
    EngineConfigurationChannel,
    EnvironmentParametersChannel,
    FloatPropertiesChannel,
    IncomingMessage,
    OutgoingMessage,
    RawBytesChannel,
    StatsAggregationMethod,
    StatsSideChannel,
)

ID = uuid.UUID(int=1)
KEY_AND_VALUE = bytes.fromhex("01000000 6b 0000c03f")  # "k", 1.5


def test_the_default_engine_configuration_is_five_messages():
    channel = EngineConfigurationChannel()
    channel.set_configuration(EngineConfig.default_config())
    assert [payload.hex(" ", 4) for payload in channel.message_queue] == [
        "00000000 50000000 50000000",
        "01000000 01000000",
        "02000000 0000a041",
        "03000000 ffffffff",
        "04000000 3c000000",
    ]


def test_an_engine_setting_of_zero_is_sent_and_none_is_not():
    channel = EngineConfigurationChannel()
    channel.set_configuration_parameters(quality_level=0, capture_frame_rate=0)
    assert [payload.hex() for payload in channel.message_queue] == [
        "0100000000000000",
        "0400000000000000",
    ]


@pytest.mark.parametrize(
    ("settings", "error", "complaint"),
    [
        ({"width": 84}, ValueError, "together"),
        ({"height": 84}, ValueError, "together"),
        ({"width": 84, "height": 84.5}, TypeError, "height"),
        ({"time_scale": math.nan}, ValueError, "time_scale"),
        ({"capture_frame_rate": "60"}, TypeError, "capture_frame_rate"),
    ],
)
def test_one_bad_engine_setting_queues_none(settings, error, complaint):
    channel = EngineConfigurationChannel()
    with pytest.raises(error, match=complaint):
        channel.set_configuration_parameters(quality_level=1, **settings)
    assert channel.message_queue == []


@pytest.mark.parametrize("kind", [EngineConfigurationChannel, EnvironmentParametersChannel])
def test_a_one_way_channel_refuses_messages(kind):
    with pytest.raises(ProtocolError, match="one-way"):
        kind().on_message_received(IncomingMessage(b""))


def test_float_properties_hold_what_either_side_set_last():
    channel = FloatPropertiesChannel()
    channel.set_property("k", 2)
    channel.set_property("other", 0.5)
    assert channel.message_queue[0] == bytes.fromhex("01000000 6b 00000040")
    assert channel.get_property("k") == 2
    channel.on_message_received(IncomingMessage(KEY_AND_VALUE))
    channel.get_property_dict_copy().clear()
    assert channel.get_property_dict_copy() == {"k": 1.5, "other": 0.5}
    assert channel.list_properties() == ["k", "other"]
    assert channel.get_property("missing") is None


def test_float_properties_take_the_games_own_id():
    assert str(FloatPropertiesChannel().channel_id) == "60ccf7d0-4f7e-11ea-b238-784f4387d1f7"
    assert FloatPropertiesChannel(ID).channel_id == ID


@pytest.mark.parametrize(("key", "value"), [("é", 1.0), ("k", math.nan)])
def test_a_bad_property_is_neither_stored_nor_queued(key, value):
    channel = FloatPropertiesChannel()
    with pytest.raises(ValueError, match=key):
        channel.set_property(key, value)
    assert (channel.list_properties(), channel.message_queue) == ([], [])


@pytest.mark.parametrize("kind", [StatsSideChannel, FloatPropertiesChannel])
def test_a_named_number_cut_anywhere_is_a_protocol_error(kind):
    for cut in range(len(KEY_AND_VALUE)):
        with pytest.raises(ProtocolError):
            kind().on_message_received(IncomingMessage(KEY_AND_VALUE[:cut]))


def test_stats_are_handed_out_once():
    channel = StatsSideChannel()
    channel.on_message_received(IncomingMessage(KEY_AND_VALUE + b"\2\0\0\0"))
    assert channel.get_and_reset_stats() == {"k": [(1.5, StatsAggregationMethod.SUM)]}
    assert channel.get_and_reset_stats() == {}


def test_an_unknown_aggregation_method_is_named():
    with pytest.raises(ProtocolError, match="'k' has the unknown aggregation method 9"):
        StatsSideChannel().on_message_received(IncomingMessage(KEY_AND_VALUE + b"\x09\0\0\0"))


def test_a_message_is_queued_as_it_was_at_the_time():
    channel, message = RawBytesChannel(ID), OutgoingMessage()
    channel.queue_message_to_send(message)
    message.write_bool(True)
    channel.queue_message_to_send(message)
    assert channel.message_queue == [b"", b"\x01"]


def test_bare_bytes_are_not_a_message_and_a_string_is_not_an_id():
    with pytest.raises(TypeError, match="OutgoingMessage"):
        RawBytesChannel(ID).queue_message_to_send(b"bytes")
    with pytest.raises(TypeError, match="UUID"):
        RawBytesChannel(str(ID))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_has_the_same_state_and_shares_none(clone):
    engine, parameters = EngineConfigurationChannel(), EnvironmentParametersChannel()
    engine.set_configuration_parameters(time_scale=2)
    parameters.set_float_parameter("k", 1)
    receivers = [StatsSideChannel(), FloatPropertiesChannel(), RawBytesChannel(ID)]
    for channel in receivers:
        channel.on_message_received(IncomingMessage(KEY_AND_VALUE))
    for channel in [engine, parameters, *receivers]:
        twin = clone(channel)
        assert vars(twin) == vars(channel)
        assert twin.message_queue is not channel.message_queue

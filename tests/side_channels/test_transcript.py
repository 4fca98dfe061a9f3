"""Against a recording of the real runtime, and the scene's own account of it."""

import base64
import json
import uuid
from pathlib import Path

from unity_gym._connection.protocol.side_channel_frames import pack, unpack
from unity_gym._connection.protocol.side_channel_manager import SideChannelManager
from unity_gym._schema import UnityMessage
from unity_gym.side_channels import (
    EngineConfigurationChannel,
    EnvironmentParametersChannel,
    GaussianSampler,
    MultiRangeSampler,
    RawBytesChannel,
    StatsSideChannel,
    UniformSampler,
)
from unity_gym.side_channels._parameters import PARAMETERS_ID, parameter_messages

FOLDER = Path(__file__).parents[1] / "players" / "transcripts" / "side_channels"
RAW_ID = uuid.UUID("12345678-9abc-def0-1122-334455667788")
ANALYTICS_ID = uuid.UUID("b664a4a9-d86f-5a5f-95cb-e8353a7e8356")


def recorded(side):
    lines = (FOLDER / "exchanges.jsonl").read_text().splitlines()
    return [UnityMessage.FromString(base64.b64decode(json.loads(line)[side])) for line in lines]


def events(kind, exchange):
    truth = json.loads((FOLDER / "truth.json").read_text(encoding="utf-8"))
    return [event for event in truth["events"] if (event["type"], event["x"]) == (kind, exchange)]


def test_the_channels_send_the_bytes_that_unity_understood():
    replies = [reply.unity_input.rl_input.side_channel for reply in recorded("response")]
    engine, parameters = EngineConfigurationChannel(), EnvironmentParametersChannel()
    raw = RawBytesChannel(RAW_ID)
    manager = SideChannelManager([engine, parameters, raw])

    engine.set_configuration_parameters(84, 48, 1, 20, -1, 60)
    parameters.set_float_parameter("gravity", 9.5)
    parameters.set_uniform_sampler_parameters("uniform", min_value=1, max_value=2, seed=7)
    parameters.set_gaussian_sampler_parameters("gaussian", mean=5, st_dev=0.5, seed=8)
    parameters.set_multirangeuniform_sampler_parameters("multirange", [(0, 1), (10, 11)], seed=9)
    raw.send_raw_data(bytearray([0, 1, 2, 255]))
    assert pack(manager.take()) == replies[1][: replies[1].index(ANALYTICS_ID.bytes_le)]

    engine.set_configuration_parameters(time_scale=0.25)
    raw.send_raw_data(b"abc")
    raw.send_raw_data(b"")
    assert pack(manager.take()) == replies[3]


def test_the_parameters_option_sends_the_same_messages():
    sent = unpack(recorded("response")[1].unity_input.rl_input.side_channel)
    parameters = {
        "gravity": 9.5,
        "uniform": UniformSampler(1, 2, seed=7),
        "gaussian": GaussianSampler(5, 0.5, seed=8),
        "multirange": MultiRangeSampler([(0, 1), (10, 11)], seed=9),
    }
    assert parameter_messages(parameters, 0) == [m for m in sent if m.channel_id == PARAMETERS_ID]


def test_each_request_delivers_what_the_scene_sent():
    stats, raw = StatsSideChannel(), RawBytesChannel(RAW_ID)
    manager = SideChannelManager([stats, raw])
    methods_seen = set()
    for exchange, request in enumerate(recorded("request")):
        manager.deliver(unpack(request.unity_output.rl_output.side_channel))

        assert raw.get_and_clear_received_messages() == [
            base64.b64decode(event["base64"]) for event in events("raw_sent", exchange)
        ]
        expected = {}
        for event in events("stat_sent", exchange):
            key, method = event["key"].replace("é", "?"), event["aggregation"].upper()
            expected.setdefault(key, []).append((event["value"], method))
            methods_seen.add(method)
        assert {
            key: [(value, method.name.replace("_", "")) for value, method in pairs]
            for key, pairs in stats.get_and_reset_stats().items()
        } == expected
        assert manager.pop_stats() == {
            key: [v for v, _ in pairs] for key, pairs in expected.items()
        }
    assert len(methods_seen) == 4

"""The old protocols' corner cases, on messages that are written by hand."""

import json
import struct
import uuid

import numpy as np
import pytest
from gymnasium import spaces

from tests.connection.protocol.handshake import noise, png
from tests.scripted import hello, request
from unity_gym import Actions
from unity_gym import _schema as schema
from unity_gym._connection.protocol import InitConfig, codec_for
from unity_gym._connection.protocol.side_channel_manager import SideChannelManager
from unity_gym._options import DecodingOptions
from unity_gym._reporting import Warnings
from unity_gym._spaces import ObservationFormat
from unity_gym.errors import ProtocolError, SceneError, UnityWarning
from unity_gym.side_channels import EngineConfigurationChannel, UniformSampler
from unity_gym.side_channels._engine import REAL_TIME, TRAINING
from unity_gym.side_channels._messages import Message
from unity_gym.side_channels._parameters import parameter_messages


def socket_hello(version="API-1", **more):
    brain = {"stateSize": 1, "stateSpaceType": 1, "actionSize": 1, "actionSpaceType": 1}
    brain |= {"memorySize": 0, "cameraResolutions": [], "actionDescriptions": ['}"{\\'], **more}
    message = {"brainNames": ["B"], "brainParameters": [brain], "resetParameters": {"size": 1}}
    message |= {} if version == "API-1" else {"apiNumber": version}
    return json.dumps(message, indent=2).encode()


def state(sees, reward=0, done=False):
    fields = {"agents": [-7], "states": [sees], "rewards": [reward], "dones": [done]}
    return json.dumps({"brain_name": "B", "actions": None, **fields}, indent=2).encode()


def opened(first, path="", decoding=None, **greeting):
    sent = []
    greeting = InitConfig(**{"seed": 1, "num_areas": 1, "messages": (), **greeting})
    kind = codec_for(path, first)
    talk = kind(sent.append, greeting, DecodingOptions(decoding or {}), Warnings())
    talk.feed(first)
    return talk, sent


def greeted(version, **greeting):
    if version in ("API-1", "API-2", "API-3"):
        return opened(socket_hello(version), **greeting)
    talk, sent = opened(hello(version, ""), schema.EXCHANGE_PATH, **greeting)
    talk.feed(request({}))
    return talk, sent


def feed(talk, *messages):
    return [talk.feed(message) for message in messages][-1]


def rows(tick):
    records = tick.records["B"]
    columns = records.observations[0].ravel(), records.rewards, records.done
    return list(zip(*(column.tolist() for column in columns), strict=True))


def act(talk, *values):
    floats = np.float32(values).reshape(1, -1)
    talk.step({"B": Actions(floats, np.empty((1, 0), np.int32))} if values else {}, ())


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("unity_gym._connection.protocol.old.json_codec._HELLO_PAUSE_SECONDS", 0)


def test_bare_messages_can_come_a_byte_at_a_time():
    pixels = noise(2, 3, 3)
    first = socket_hello(cameraResolutions=[{"height": 2, "width": 3, "blackAndWhite": False}])
    talk, sent = opened(first[:1])
    picture = png(pixels, shape=())["compressed_data"]
    stream = first[1:] + b"CONFIG_REQUEST" + state("-Infinity") + picture + b"False"
    *early, tick = [talk.feed(bytes([byte])) for byte in stream]
    assert set(early) == {None}
    assert rows(tick) == [(-np.inf, 0, False)]
    np.testing.assert_array_equal(tick.records["B"].observations[1][0], pixels)
    config = b'{"train_model":true,"parameters":{}}'
    assert sent == [b".", b"RESET", config, b"RECEIVED", b"RECEIVED"]


def test_a_scene_that_stays_done_is_reset_within_the_tick():
    talk, sent = greeted("API-1")
    feed(talk, b"CONFIG_REQUEST", state(1), b"False")
    act(talk, 0.1)
    assert feed(talk, b"STEPPING", state(2, reward=5, done=True), b"True") is None
    assert sent[-3:] == [
        b'{"action":{"B":[0.1]},"memory":{"B":[]},"value":{"B":[0]}}',
        b"RECEIVED",
        b"RESET",
    ]
    tick = feed(talk, b"CONFIG_REQUEST", state(3), b"False")
    assert (tick.scene_done, rows(tick)) == (True, [(1, 5, True), (3, 0, False)])


def test_an_agent_that_does_not_reset_ends_once_however_often_it_is_repeated():
    talk, sent = greeted("API-1", decoding={"reset_on_done": {"B": False}})
    feed(talk, b"CONFIG_REQUEST", state(1), b"False")
    act(talk, 1)
    assert rows(feed(talk, b"STEPPING", state(2, 5, True), b"False")) == [(2, 5, True)]
    act(talk)
    assert feed(talk, b"STEPPING", state(2, 5, True), b"False").records == {}
    assert json.loads(sent[-2])["action"] == {"B": [0]}


def test_actions_that_unity_could_not_read_whole_are_refused():
    talk, sent = opened(socket_hello(actionSize=2000))
    feed(talk, b"CONFIG_REQUEST", state(1), b"False")
    with pytest.raises(SceneError, match="reads only 12,000"):
        act(talk, *np.random.default_rng(0).random(2000))
    assert b"STEP" not in sent


@pytest.mark.parametrize("version", ["API-0", "API-15", "API-3", "0.14.0", "2.0.0", ""])
def test_an_unknown_version_is_named_beside_ours(version):
    with pytest.raises(ProtocolError, match=f"{version!r}.*API-1 to API-14.*1.5.0"):
        opened(hello(version, ""), schema.OLD_EXCHANGE_PATH)


@pytest.mark.parametrize(
    ("version", "greeting", "complaint"),
    [
        ("API-2", {"is_seed_chosen": True}, "no seed"),
        ("API-3", {"has_channels": True}, "no side channels"),
        ("API-9", {"engine": TRAINING._replace(time_scale=3)}, "no time_scale"),
        ("API-12", {"engine": REAL_TIME}, "no time_scale or real time"),
        ("0.16.0", {"num_areas": 2}, "no num_areas"),
        ("0.16.0", {"messages": parameter_messages({"a": UniformSampler(0, 1)}, 0)}, "samplers"),
        ("API-13", {"messages": [Message(uuid.UUID(int=2**100), b"")] * 2}, r"UUID\(int=N\)"),
        ("API-15-dev0", {}, "between two releases"),
    ],
)
def test_what_a_generation_lacks_gets_one_warning(version, greeting, complaint):
    with pytest.warns(UnityWarning, match=complaint) as given:
        greeted(version, **greeting)
    assert len(given) == 1


def test_an_unlisted_parameter_is_refused_before_any_reset():
    with pytest.raises(ValueError, match=r"no parameter 'sise'. It has \['size'\]"):
        greeted("API-3", parameter_names=["sise"])


def test_one_engine_setting_is_sent_with_all_the_others():
    talk, sent = greeted("API-14")
    channel = EngineConfigurationChannel()
    channel.set_configuration_parameters(time_scale=2)
    talk.step({}, [*SideChannelManager([channel]).take(), Message(uuid.UUID(int=2001), b"hi")])
    frames = schema.OldMessage.FromString(sent[-1]).unity_input.rl_input.side_channel
    assert frames == struct.pack("<ii iiifi ii2s", 2, 20, 84, 84, 5, 2, -1, 2001, 2, b"hi")


@pytest.mark.parametrize(
    ("stack", "space", "states", "one_hot"),
    [
        (1, spaces.Discrete(3), 2, [0, 0, 1]),
        (2, spaces.MultiDiscrete([3, 3]), [1, 0], [0, 1, 0, 1, 0, 0]),
    ],
)
def test_a_discrete_state_is_discrete_or_one_hot(stack, space, states, one_hot):
    sizes = {"stateSize": 3, "stateSpaceType": 0, "numStackedVectorObservations": stack}
    sensors = opened(socket_hello("API-3", **sizes))[0].behaviors["B"].sensors
    plain, flat = ObservationFormat(sensors), ObservationFormat(sensors, flatten=True)
    batch = (np.array([states]),)
    assert plain.space == space
    assert plain.single((batch[0][0],)) in space
    assert flat.batch(batch, 1).tolist() == [one_hot]
    assert flat.single((batch[0][0],)) in flat.space

"""Options, seeds, and what reaches the player beside the actions."""

import struct
import uuid

import numpy as np
import pytest

from tests.connection.protocol.handshake import noise, png
from tests.scripted import asks
from unity_gym import Simulation, UnityEnv, UnityVectorEnv
from unity_gym.errors import UnityWarning
from unity_gym.side_channels import RawBytesChannel
from unity_gym.side_channels._engine import ENGINE_ID
from unity_gym.side_channels._parameters import PARAMETERS_ID, read_parameter

TICKS = [[asks(0)]] * 9
CHANNEL = uuid.UUID(int=7)


def payloads(reply, channel):
    return [message.payload for message in reply.messages if message.channel_id == channel]


def parameters(reply):
    return dict(map(read_parameter, payloads(reply, PARAMETERS_ID)))


def greeting_channel(index=0):
    channel = RawBytesChannel(CHANNEL)
    channel.send_raw_data(bytearray([index]))
    return [channel]


@pytest.mark.parametrize(
    ("kind", "options", "error", "complaint"),
    [
        (UnityEnv, {"timescale": 1}, TypeError, "Did you mean 'time_scale'"),
        (UnityVectorEnv, {"num_process": 2}, TypeError, "Did you mean 'num_processes'"),
        (Simulation, {"behavior": "A"}, TypeError, "Unknown option 'behavior'"),
        (UnityEnv, {"args": "-a b"}, TypeError, r"\['-a', 'b'\]"),
        (UnityEnv, {"seed": -1}, ValueError, "at least 0"),
        (UnityEnv, {"timeout": 0}, ValueError, "above 0"),
        (UnityEnv, {"scene_reset": "never"}, ValueError, "'when_needed', 'always'"),
        (UnityEnv, {"policies": {"A": 3}}, TypeError, "functions"),
        (UnityVectorEnv, {"idle": "skip"}, ValueError, "'repeat'"),
        (UnityVectorEnv, {"autoreset_mode": "Disabled"}, ValueError, "SAME_STEP"),
        (UnityVectorEnv, {"num_processes": 0}, ValueError, "at least 1"),
        (
            UnityVectorEnv,
            {"num_processes": 2, "side_channels": greeting_channel()},
            ValueError,
            "function",
        ),
    ],
)
def test_a_mistake_in_the_options_starts_no_player(scripted, kind, options, error, complaint):
    script = scripted(TICKS)
    with pytest.raises(error, match=complaint):
        kind("scene", **options)
    assert not script.players


@pytest.mark.parametrize(
    ("options", "window", "time_scale", "target_rate", "capture_rate", "graphics"),
    [
        ({}, (84, 84), 20, -1, 60, False),
        ({"time_scale": 2.5}, (84, 84), 2.5, -1, 60, False),
        ({"render_mode": "human"}, (1280, 720), 1, 60, 0, True),
    ],
)
def test_engine_settings_arrive_before_the_first_step(
    scripted, options, window, time_scale, target_rate, capture_rate, graphics
):
    script = scripted(TICKS)
    UnityEnv("scene", **options).close()
    (player,) = script.players
    assert player.graphics == graphics
    assert sorted(payloads(player.greeting, ENGINE_ID)) == [
        struct.pack("<3i", 0, *window),
        struct.pack("<2i", 1, 5),
        struct.pack("<if", 2, time_scale),
        struct.pack("<2i", 3, target_rate),
        struct.pack("<2i", 4, capture_rate),
    ]


def test_a_seed_relaunches_unless_the_player_is_unused_and_has_it(scripted):
    script = scripted(TICKS)
    with UnityEnv("scene", seed=1) as env:
        for seed in (1, 1, np.int64(2), 2**64 - 1, 2**64 - 1):
            env.reset(seed=seed)
    seeds = [player.seed for player in script.players]
    assert seeds == [1, 1, 2, seeds[3], seeds[3]]
    assert 2 < seeds[3] < 2**31


def test_unseeded_players_differ(scripted):
    script = scripted(TICKS)
    for _ in range(3):
        UnityEnv("scene").close()
    assert len({player.seed for player in script.players}) == 3


@pytest.mark.parametrize(("build", "options"), [(None, {}), ("scene", {"relaunch_on_seed": False})])
def test_without_a_relaunch_a_seed_warns_once_and_seeds_python(scripted, build, options):
    script = scripted(TICKS)
    draws = []
    with (
        UnityEnv(build, **options) as env,
        pytest.warns(UnityWarning, match="does not seed the game") as caught,
    ):
        for _ in range(2):
            env.reset(seed=4)
            draws.append(env.np_random.random())
    assert (len(caught), len(script.players), draws[0]) == (1, 1, draws[1])


def test_parameters_travel_with_the_next_step_to_every_player_and_survive_a_relaunch(scripted):
    script = scripted(TICKS)
    with UnityVectorEnv("scene", 2, expected_agents=1, parameters={"mass": 1, "size": 2}) as env:
        env.reset()
        env.set_parameters({"size": 3})
        env.step([[0], [0]])
        env.step([[0], [0]])
        env.reset(seed=0)
    first, relaunched = script.players[:2], script.players[2:]
    assert [parameters(player.greeting) for player in first] == [{"mass": 1, "size": 2}] * 2
    assert [list(map(parameters, player.replies)) for player in first] == [[{"size": 3}, {}]] * 2
    assert not any(reply.is_reset for player in first for reply in player.replies)
    assert [parameters(player.greeting) for player in relaunched] == [{"mass": 1, "size": 3}] * 2


def test_each_player_and_each_relaunch_gets_new_side_channels(scripted):
    script = scripted(TICKS)
    with UnityVectorEnv("scene", 2, expected_agents=1, side_channels=greeting_channel) as env:
        env.reset(seed=1)
    assert [payloads(player.greeting, CHANNEL) for player in script.players] == [
        [b"\0"],
        [b"\1"],
    ] * 2


def test_a_relaunch_warns_that_side_channel_instances_have_spent_their_messages(scripted):
    scripted(TICKS)
    with UnityEnv("scene", side_channels=greeting_channel()) as env:  # noqa: SIM117
        with pytest.warns(UnityWarning, match="side_channels a function"):
            env.reset(seed=1)


@pytest.mark.parametrize(
    ("build", "options", "launches"),
    [
        ("scene", {}, [False, True, True]),
        ("scene", {"graphics": False}, [False, False]),
        ("builtin:scene", {"graphics": True}, [False, False]),
    ],
)
def test_a_camera_restarts_the_player_with_graphics_and_the_same_greeting(
    scripted, monkeypatch, build, options, launches
):
    monkeypatch.setenv("DISPLAY", ":0")
    script = scripted([[asks(0, [png(noise(4, 4, 3), shape=(3, 4, 4))])]])
    with UnityEnv(build, seed=1, side_channels=greeting_channel, **options) as env:
        env.reset(seed=2)
    assert [player.graphics for player in script.players] == launches
    assert all(payloads(player.greeting, CHANNEL) == [b"\0"] for player in script.players)

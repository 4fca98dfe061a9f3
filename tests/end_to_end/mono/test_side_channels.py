"""What travels beside the ticks arrives, and in time."""

import base64
import uuid

import numpy as np
import pytest

from tests.end_to_end.mono.recording import VERSIONS
from unity_gym import Simulation, UnityEnv, UnityVectorEnv
from unity_gym.side_channels import (
    GaussianSampler,
    MultiRangeSampler,
    RawBytesChannel,
    UniformSampler,
)

ECHO = uuid.UUID("12345678-9abc-def0-1122-334455667788")  # the scene answers in reverse
STAND_STILL = np.zeros(1, np.float32)


def settings_before_the_first_step(truth):
    return {e["setting"]: e["value"] for e in truth.events("engine_set") if e["tick"] == 0}


def values_read(truth, name):
    return [event["values"][name] for event in truth.events("parameters_read")]


def finish_episode(env):
    while not env.step(STAND_STILL)[2]:
        pass


@pytest.mark.parametrize("version", VERSIONS)
def test_settings_parameters_stats_and_raw_bytes_all_arrive(recorded, version):
    build, echo = recorded("side_channels", version), RawBytesChannel(ECHO)
    messages = [b"\x00\x01\x02\xff", b"", b"abc"]
    with UnityEnv(build, seed=7, parameters={"gravity": 9.5}, side_channels=[echo]) as env:
        env.reset()
        for message in messages:
            echo.send_raw_data(message)
        finish_episode(env)
        stats, stats_again = env.pop_stats(), env.pop_stats()
    truth = build.truth()

    assert settings_before_the_first_step(truth) == {
        "resolution": [84, 84],
        "quality_level": 5,
        "time_scale": 20,
        "target_frame_rate": -1,
        "capture_frame_rate": 60,
        "random_seed": 7,
    }
    assert values_read(truth, "gravity") == [9.5, 9.5]
    assert [base64.b64decode(e["base64"]) for e in truth.events("raw_received")] == messages
    assert echo.get_and_clear_received_messages() == [b"hello", b"\xff\x02\x01\x00", b"", b"cba"]
    assert stats == {
        "Probe/Step": [1, 3, 5],
        "Probe/Last": [0],
        "Probe/Sum": [1, 2],
        "Probe/Hist": [0.5],
        "Probe/Caf?": [3],  # ML-Agents writes its keys in ASCII
    }
    assert stats_again == {}


def test_time_scale_replaces_the_default(recorded):
    build = recorded("side_channels")
    Simulation(build, time_scale=2.5).close()
    truth = build.truth()

    assert settings_before_the_first_step(truth)["time_scale"] == 2.5
    assert [e["value"] for e in truth.events("engine_set") if e["setting"] == "time_scale"] == [2.5]


def test_samplers_draw_from_their_distributions(recorded):
    build = recorded("side_channels")
    samplers = {
        "uniform": UniformSampler(1, 2),
        "gaussian": GaussianSampler(5, 0.5),
        "multirange": MultiRangeSampler([(0, 1), (10, 11)]),
    }
    with Simulation(build, seed=3, parameters=samplers) as simulation:
        for _ in range(200):
            simulation.reset()
    uniform, gaussian, multirange = (np.array(values_read(build.truth(), n)) for n in samplers)

    assert 1 <= uniform.min() < 1.1 < 1.9 < uniform.max() <= 2
    assert (gaussian.mean(), gaussian.std()) == pytest.approx((5, 0.5), abs=0.15)
    assert set(np.floor(multirange)) == {0, 10}


def test_set_parameters_resets_nothing_but_reset_options_do_and_both_outlive_a_relaunch(recorded):
    build = recorded("side_channels")
    with UnityEnv(build, parameters={"gravity": 1, "uniform": 4}) as env:
        env.reset()
        env.set_parameters({"gravity": 2})
        finish_episode(env)
        env.reset(options={"parameters": {"uniform": 8}})
        env.reset(seed=5)
    first, relaunched = build.truths()

    assert values_read(first, "gravity") == [1, 2, 2]
    assert values_read(first, "uniform") == [4, 4, 8]
    assert len(first.events("environment_reset")) == 2
    assert (values_read(relaunched, "gravity"), values_read(relaunched, "uniform")) == ([2], [8])


def test_every_player_gets_the_parameters_and_a_channel_of_its_own(recorded):
    build, echoes = recorded("side_channels"), [RawBytesChannel(ECHO), RawBytesChannel(ECHO)]
    with UnityVectorEnv(build, num_processes=2, side_channels=lambda i: [echoes[i]]) as env:
        env.reset()
        env.set_parameters({"gravity": 2})
        echoes[0].send_raw_data(b"first")
        echoes[1].send_raw_data(b"second")
        for _ in range(3):
            env.step(np.zeros((2, 1), np.float32))

    assert [values_read(truth, "gravity")[-1] for truth in build.truths()] == [2, 2]
    assert [echo.get_and_clear_received_messages() for echo in echoes] == [
        [b"hello", b"tsrif"],
        [b"hello", b"dnoces"],
    ]

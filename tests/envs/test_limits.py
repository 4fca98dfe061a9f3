"""Sizes that are refused, and cameras that show nothing."""

import itertools
import tracemalloc
import uuid
import warnings
from functools import partial

import numpy as np
import pytest

import unity_gym
from tests.connection.protocol.handshake import noise, png
from tests.scripted import asks, floats
from unity_gym import Simulation, UnityEnv
from unity_gym.errors import ProtocolError, SceneError, UnityWarning
from unity_gym.side_channels import RawBytesChannel


def test_images_are_refused_before_they_are_decoded(scripted):
    image = png(np.zeros((1000, 1000, 3), np.uint8), shape=(3, 1000, 1000))
    scripted([[asks(agent, [image]) for agent in range(90)]])
    tracemalloc.start()
    try:
        with pytest.raises(ProtocolError, match=r"270,000,000 bytes.*max_image_bytes"):
            Simulation("scene", graphics=False)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_the_image_limit_is_an_option(scripted):
    scripted([[asks(0, [png(noise(4, 5, 3), shape=(3, 4, 5))])]])
    Simulation("scene", graphics=False, max_image_bytes=60)
    with pytest.raises(ProtocolError, match="max_image_bytes from 59"):
        Simulation("scene", graphics=False, max_image_bytes=59)


def test_absurd_action_sizes_are_refused(scripted):
    scripted([[asks(0)]], branches=(2**31 - 1,))
    with pytest.raises(ProtocolError, match="over 1,048,576"):
        Simulation("scene")


def test_branches_too_many_to_flatten_are_refused(scripted):
    scripted([[asks(0)]], branches=(100_000, 100_000))
    with pytest.raises(ValueError, match="10,000,000,000 choices"):
        UnityEnv("scene", flatten_branches=True)


def test_actions_that_unity_would_refuse_are_not_sent(scripted):
    script = scripted([[asks(0), asks(1)]] * 2, continuous=2**19)
    with pytest.raises(SceneError, match="4 MiB"):
        Simulation("scene").step()
    assert script.sent() == []


def test_a_message_that_unity_would_refuse_leaves_the_env_usable(scripted):
    script = scripted([[asks(0)]] * 2)
    channel = RawBytesChannel(uuid.UUID(int=7))
    env = UnityEnv("scene", side_channels=[channel])
    env.reset()
    for data in (b"small", bytes(5_000_000), b"last"):
        channel.send_raw_data(data)
    with pytest.raises(ValueError, match=r"4 MiB.*from the queue: 1 in all, of \[5000000\] bytes"):
        env.step([0])
    assert script.sent() == []
    env.step([0])
    assert [message.payload for message in script.replies[0].messages] == [b"small", b"last"]


@pytest.mark.parametrize(
    ("frames", "graphics", "warned"),
    [
        ([np.full((4, 4, 3), 205, np.uint8)], False, 1),
        ([noise(4, 4, 3)], False, 1),
        ([np.zeros((4, 4, 3), np.uint8), noise(4, 4, 3)], False, 0),
        ([noise(4, 4, 3)], True, 0),
    ],
)
def test_constant_frames_without_graphics_give_one_warning(scripted, frames, graphics, warned):
    scripted(
        [
            [asks(0, [png(f, shape=(3, 4, 4))])]
            for f in itertools.islice(itertools.cycle(frames), 30)
        ]
    )
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always", UnityWarning)
        simulation = UnityEnv("scene", graphics=graphics)
        simulation.reset()
        for _ in range(25):
            simulation.step([0])
    assert sum("agents cannot see" in str(warning.message) for warning in given) == warned


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Env", "VectorEnv", "GroupEnv", "ParallelEnv", "AsyncEnv"])
def test_a_flood_of_messages_leaves_room_for_the_actions(scripted, name):
    script = scripted(itertools.repeat([asks(0)]), continuous=3000)
    channel, zeros = RawBytesChannel(uuid.UUID(int=7)), np.zeros(3000)
    env = getattr(unity_gym, f"Unity{name}")("scene", side_channels=[channel])
    if name == "AsyncEnv":
        env.async_reset()
        env.recv()
        step = partial(env.send, {"Agent": [zeros]})
    else:
        env.reset()
        actions = {"VectorEnv": [zeros], "GroupEnv": [[zeros]], "ParallelEnv": {"Agent_0": zeros}}
        step = partial(env.step, actions.get(name, zeros))
    env.set_parameters({"x" * 9000: 1})
    messages = [number.to_bytes(4096, "big") for number in range(12_000)]
    for message in messages:
        channel.send_raw_data(message)
    with pytest.raises(ValueError, match="10,987 in all") as refusal:
        step()
    assert len(str(refusal.value)) < 400
    step()
    assert [each.payload for each in script.replies[-1].messages[1:]] == messages[:1013]


def test_too_many_sensors_are_refused(scripted):
    scripted([[asks(0, [floats([])] * 1025)]])
    with pytest.raises(ProtocolError, match="1,025 sensors"):
        Simulation("scene")


def test_channels_that_were_only_declared_take_no_memory(scripted):
    scripted([[asks(0, [png(noise(1, 1, 3), shape=(1, 1, 2**27))])]])
    tracemalloc.start()
    try:
        with pytest.raises(ProtocolError, match="it has 3 channels"):
            Simulation("scene", graphics=False)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_an_endless_number_in_a_name_is_just_a_name(scripted):
    key, sensor = f"Agent?team={'9' * 5000}", floats([1], f"StackingSensor_size{'9' * 5000}_")
    scripted([[asks(0, [sensor], key=key)]])
    behavior = Simulation("scene").behaviors[key]
    assert (behavior.name, behavior.team, behavior.sensors[0].stack) == (key, 0, 1)

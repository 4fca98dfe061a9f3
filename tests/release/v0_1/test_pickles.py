"""Pickles that the release made open whole, and work. These need no extra."""

import base64
import copy
import dataclasses
import json
import pkgutil
import re
import zipfile

import gymnasium
import numpy as np
import pytest

import unity_gym
from tests.release.v0_1.stored import (
    FILES,
    SAMPLERS,
    assert_holds,
    expected,
    first_step,
    fixed_action,
    load,
    public_state,
    sending_channels,
)
from tests.scripted import asks
from unity_gym import demos, side_channels

NOTEBOOK_VALUES = {"Animation", "Picture"}  # in test_extras.py
STORED = {file.stem for file in FILES.glob("*.pickle")}
PATHS = {name: path for path, name in expected()["pickled_classes"].items()}


def test_no_stored_file_names_a_folder_of_the_machine_that_made_it():
    contents = {file.name: file.read_bytes() for file in FILES.iterdir()}
    with zipfile.ZipFile(FILES / "balance.zip") as archive:
        contents |= {name: archive.read(name) for name in archive.namelist()}
    for name, value in json.loads(contents["data"]).items():
        if isinstance(value, dict) and ":serialized:" in value:
            contents[name] = base64.b64decode(value[":serialized:"])
    folder = re.compile(rb"/(home|opt|root|tmp|usr|work)/|site-packages")
    assert [name for name, content in contents.items() if folder.search(content)] == []


@pytest.mark.parametrize("name", sorted(STORED & expected()["values"].keys() - NOTEBOOK_VALUES))
def test_a_value_has_its_class_and_all_its_attributes(name):
    value = load(name)
    assert type(value) is pkgutil.resolve_name(PATHS[name])
    assert_holds(public_state(value), expected()["values"][name])
    # This reads today's fields, so one that was added must have a value in an old pickle too.
    again = dataclasses.replace(value) if dataclasses.is_dataclass(value) else copy.deepcopy(value)
    assert_holds(public_state(again), expected()["values"][name])


@pytest.mark.parametrize("name", ["UnityEnv", "UnityVectorEnv", "UnityParallelEnv", "UnityAECEnv"])
def test_an_env_plays_as_it_did(name):
    with load(name) as env:
        assert type(env) is getattr(unity_gym, name)
        assert first_step(env) == pytest.approx(expected()["first_steps"][name], abs=1e-6)


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_spec_makes_its_env(make):
    name = f"spec_from_{make.__name__}"
    env = make(load(name))
    with env.unwrapped:
        assert first_step(env) == pytest.approx(expected()["first_steps"][name], abs=1e-6)


def test_a_simulation_plays_as_it_did_and_takes_stored_actions():
    with load("Simulation") as simulation:
        assert_holds(public_state(simulation.reset()), expected()["first_tick"])
        behavior = simulation.behaviors["Teams?team=1"]
        assert load("BehaviorSpec") == load("Records").behavior == behavior
        assert load("BehaviorSpec").layout == behavior.layout
        assert load("ActionSpec").branch_slices == (slice(0, 3), slice(3, 6))
        moved = simulation.step({behavior.key: load("Actions")}).records[behavior.key]
    assert not np.array_equal(moved.observations[0], load("Records").observations[0])


def first_messages(scripted, make_env):
    script = scripted([[asks(0)]])
    make_env().close()
    return script.players[0].greeting.messages


def messages_with(scripted, **options):
    return first_messages(
        scripted, lambda: unity_gym.UnityEnv("builtin:balance", seed=3, **options)
    )


@pytest.mark.parametrize(
    "index", range(len(sending_channels())), ids=[type(c).__name__ for c, _ in sending_channels()]
)
def test_a_channel_sends_its_queued_message_alone_and_in_an_env(scripted, index):
    channel, queue_message = sending_channels()[index]
    queue_message(channel)
    name = type(channel).__name__
    messages = messages_with(scripted, side_channels=[channel])
    assert messages != messages_with(scripted)
    assert messages_with(scripted, side_channels=[load(name)]) == messages
    assert first_messages(scripted, lambda: load(f"env_with_{name}")) == messages


@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda sampler: type(sampler).__name__)
def test_a_sampler_is_sent_alone_and_in_an_env(scripted, sampler):
    name = type(sampler).__name__
    messages = messages_with(scripted, parameters={"ball_speed": sampler})
    assert messages != messages_with(scripted)
    assert messages_with(scripted, parameters={"ball_speed": load(name)}) == messages
    assert first_messages(scripted, lambda: load(f"env_with_{name}")) == messages


def test_the_stats_channel_of_an_env_goes_on_collecting():
    env, channel = load("env_with_StatsSideChannel")
    with env:
        env.reset()
        while not any(env.step(fixed_action(env.action_space))[2:4]):
            pass
    (before, after) = channel.get_and_reset_stats()["Balance/FinalDistance"]
    assert before[0] == pytest.approx(after[0])
    assert before[1] is after[1] is side_channels.StatsAggregationMethod.AVERAGE


def test_a_channel_keeps_its_properties():
    assert load("FloatPropertiesChannel").get_property("wind") == 2.5


def test_a_demo_can_be_written(tmp_path):
    demo = load("Demo")
    demo.episodes = [dataclasses.replace(load("Episode"), truncated=True)]
    demos.write(tmp_path / "stored.demo", demo)
    (episode,) = demos.read(tmp_path / "stored.demo").episodes
    np.testing.assert_array_equal(episode.observations, demo.episodes[0].observations)

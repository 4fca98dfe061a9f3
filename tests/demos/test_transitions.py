"""A demo's steps are those that an env gives, or the difference is named."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

import unity_gym
from tests.demos.samples import (
    BRAIN,
    BRANCHES,
    CONTINUOUS,
    HYBRID,
    file_of,
    image,
    pair,
    sample_demo,
    vector,
)
from tests.demos.test_recorder import PIXELS, TICKS
from tests.scripted import asks
from unity_gym import UnityEnv, demos
from unity_gym._envs.base_env import row_of
from unity_gym.errors import DemoError

ACTIONS = [([0.25], [2, 0]), ([0.5], [0, 1])]
SENSORS = spaces.Dict([("vector", vector(1)), ("camera", image(16, 16, 3))])
ONE_FLOAT = spaces.Dict(continuous=spaces.Box(-1, 1, (1,), np.float32), discrete=BRANCHES)


@pytest.fixture
def open_env(scripted):
    def opened(kind=UnityEnv, **options):
        scripted(TICKS, continuous=1, branches=(3, 2))
        return kind("game", graphics=False, **options)

    return opened


@pytest.fixture
def file(open_env, tmp_path):
    with demos.Recorder(open_env(), tmp_path / "a.demo") as env:
        env.reset()
        for continuous, discrete in ACTIONS:
            env.step({"continuous": continuous, "discrete": discrete})
    return tmp_path / "a.demo"


@pytest.mark.parametrize("sensors", [None, ["camera"], ["vector"]])
@pytest.mark.parametrize("flatten", [False, True])
def test_steps_are_what_the_env_gives_and_takes(open_env, file, flatten, sensors):
    with open_env(flatten_observations=flatten, flatten_branches=flatten, sensors=sensors) as env:
        steps = demos.transitions(file.parent, env)
        observation, _ = env.reset()
        for row in range(len(steps)):
            assert data_equivalence(row_of(steps.observations, row), observation, exact=True)
            assert (steps.action_masks[row] == env.action_masks()).all()
            observation, *outcome, _ = env.step(row_of(steps.actions, row))
            assert data_equivalence(row_of(steps.next_observations, row), observation, exact=True)
            assert outcome == [steps.rewards[row], steps.terminated[row], steps.truncated[row]]
    assert steps.actions["discrete"].tolist() == ([4, 1] if flatten else [[2, 0], [0, 1]])


def test_sb3_gets_floats_and_one_box(open_env, file):
    sb3 = pytest.importorskip("unity_gym.sb3", reason="needs the sb3 extra")
    with open_env(sb3.UnityVecEnv, expected_agents=1) as env:
        steps = demos.transitions(file, env)
        assert data_equivalence(steps.observations[:1], env.reset(), exact=True)
    assert steps.actions.tolist() == [[0.25, 0, 0, 1, 1, 0], [0.5, 1, 0, 0, 0, 1]]


@pytest.mark.parametrize("kind", ["Vector", "Async", "Group", "Parallel", "AEC"])
def test_every_env_class_gives_one_agents_spaces(open_env, file, kind):
    with open_env(getattr(unity_gym, f"Unity{kind}Env"), flatten_observations=True) as env:
        assert demos.transitions(file, env).observations.shape == (2, 1 + PIXELS.size)


def test_episodes_stay_apart(open_env):
    demo = sample_demo(SENSORS, ONE_FLOAT)
    with open_env() as env:
        steps = demos.transitions(demo, env)
    assert np.flatnonzero(steps.episode_starts).tolist() == [0, 1, 3, 6]
    assert np.flatnonzero(steps.terminated).tolist() == [0]
    assert np.flatnonzero(steps.truncated).tolist() == [2, 5, 9]
    assert (
        steps.next_observations["vector"][3:6] == demo.episodes[2].observations["vector"][1:]
    ).all()
    assert steps.next_action_masks[3:6].tolist() == [*steps.action_masks[4:6].tolist(), [True] * 5]


def test_an_uncompressed_image_becomes_the_scenes_bytes(open_env, file):
    demo = demos.read(file)
    seen = demo.episodes[0].observations
    pixels, seen["camera"] = seen["camera"], seen["camera"] / np.float32(255)
    demo.observation_space = spaces.Dict(camera=vector(16, 16, 3), vector=vector(1))
    with open_env() as env:
        given = demos.transitions(demo, env).observations["camera"]
    assert data_equivalence(given, pixels[:-1], exact=True)


def test_the_scene_gives_the_sizes_of_undeclared_branches(scripted, tmp_path):
    (path := tmp_path / "a.demo").write_bytes(file_of([pair(0, [0, 0]), pair(1, [8, 1])], BRAIN))
    scripted([[asks(1)]], continuous=0, branches=(9, 4))
    with UnityEnv("game", flatten_branches=True) as env:
        assert demos.transitions(path, env).actions.tolist() == [8 * 4 + 1]


@pytest.mark.parametrize(
    ("sensors", "actions", "message"),
    [
        ({**SENSORS, "camera": image(8, 8, 3)}, ONE_FLOAT, r"'camera' .*\(8, 8, 3\) in the demo"),
        ({**SENSORS, "camera": vector(16, 16, 3)}, ONE_FLOAT, "'camera' .* outside 0 to 1"),
        ({**SENSORS, "rays": vector(4)}, ONE_FLOAT, r"'rays' \(4,\), and the scene's are 'vector'"),
        (SENSORS, HYBRID, "2 continuous actions, but the scene has 1"),
        (SENSORS, {**ONE_FLOAT, "discrete": spaces.Discrete(5)}, r"\[5\], .* are \[3, 2\]"),
    ],
)
def test_a_difference_is_named(open_env, sensors, actions, message):
    demo = sample_demo(spaces.Dict([*sensors.items()]), spaces.Dict([*actions.items()]))
    with open_env() as env, pytest.raises(DemoError, match=message):
        demos.transitions(demo, env)


def test_what_gives_no_transitions_is_refused(open_env):
    demo = sample_demo(SENSORS, CONTINUOUS, 0)
    with open_env() as env:
        with pytest.raises(DemoError, match="has no steps"):
            demos.transitions(replace(demo, episodes=[]), env)
        with pytest.raises(ValueError, match="wrapper changes the env's observation_space"):
            demos.transitions(demo, gymnasium.wrappers.FlattenObservation(env))

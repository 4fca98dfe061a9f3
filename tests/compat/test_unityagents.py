"""Udacity's loops run with only their import changed, on old and on current builds."""

import itertools
from contextlib import closing

import numpy as np
import pytest

from tests.end_to_end.api3 import rules
from tests.players.old import executable, in_thread, journal
from tests.scripted import asks, ends, floats
from unity_gym import UnityVectorEnv
from unity_gym.compat.unityagents import (
    UnityActionException,
    UnityEnvironment,
    UnityEnvironmentException,
)
from unity_gym.side_channels._engine import REAL_TIME, TRAINING, setting_messages


def one_episode(env, choose, train_mode):
    """The loop for Banana: return the first agent's score and its number of steps."""
    brain_name = env.brain_names[0]
    env_info = env.reset(train_mode=train_mode)[brain_name]
    score, steps, done = 0, 0, False
    while not done:
        env_info = env.step(choose(env_info.vector_observations[0]))[brain_name]
        score += env_info.rewards[0]
        steps, done = steps + 1, env_info.local_done[0]
    return score, steps


@pytest.mark.slow
def test_banana_on_api_4_trains_and_then_plays_in_real_time(tmp_path):
    build = executable(tmp_path, "API-4", "banana")
    with closing(UnityEnvironment(file_name=str(build), no_graphics=True)) as env:
        brain = env.brains["BananaBrain"]
        assert (brain.vector_observation_space_size, brain.vector_action_space_size) == (37, 4)
        assert brain.vector_action_space_type == "discrete"
        assert one_episode(env, lambda state: np.int64(state[0] % 4), True) == (75, 300)
        assert one_episode(env, lambda state: 0, False) == (300, 300)
        assert one_episode(env, lambda state: 1, True) == (0, 300)
    notes = journal(build)
    assert [note["training"] for note in notes if note["event"] == "reset"] == [True, False, True]
    assert notes[-1]["event"] == "quit"


def test_two_brains_on_api_4_show_what_the_wire_has():
    with (
        in_thread("API-4", "contract") as (port, _),
        closing(UnityEnvironment(base_port=port)) as env,
    ):
        assert env.brain_names == ["Walker", "Chooser", "Watcher"]
        assert env.external_brain_names == ["Walker", "Chooser"]
        walker, chooser, _ = env.brains.values()
        assert (walker.vector_observation_space_size, walker.num_stacked_vector_observations) == (
            6,
            2,
        )
        assert chooser.camera_resolutions[1] == {"height": 16, "width": 24, "blackAndWhite": True}
        with pytest.raises(UnityEnvironmentException, match="no parameter 'gian'"):
            env.reset(config={"gian": 2})
        env.reset(config={"gain": 2})
        pushes = [[0.5, 0], [-0.25, 1]]
        for _ in range(3):
            info = env.step({"Walker": pushes, "Chooser": 2}, memory={"Walker": [1, 2, 3, 4]})
        walkers = info["Walker"]
        assert (walkers.rewards, walkers.local_done) == ([6.5, 5.75], [True, False])
        assert walkers.vector_observations[:, 6:10].tolist() == [[0, 0, 0, 0], [1, 3, -0.25, 1]]
        assert walkers.memories[1].tolist() == [3, 4]
        assert walkers.text_observations[1].startswith("step 3")
        image = info["Chooser"].visual_observations[0]
        np.testing.assert_allclose(image[0, 8, 12], np.array([80, 96, 90]) / 255, atol=0.03)
        assert (info["Chooser"].rewards, info["Watcher"].rewards) == ([2.5], [0.25])
        assert env.step({"Walker": pushes})["Walker"].max_reached == [False, True]


@pytest.mark.parametrize("train_mode", [True, False])
def test_the_one_agent_loop_on_api_3(legacy_player, train_mode):
    with closing(UnityEnvironment(legacy_player("counter"), no_graphics=True)) as env:
        assert one_episode(env, lambda state: np.array([[1.0, 0]]), train_mode) == (15, 5)


def test_the_loop_for_several_brains_on_api_3(legacy_player):
    agents, random = rules.SCENES["crowd"](), np.random.default_rng(0)
    with closing(UnityEnvironment(legacy_player("crowd"), no_graphics=True)) as env:
        env.reset(train_mode=True)
        teams = {name: [a for a in agents if a.brain == name] for name in env.external_brain_names}
        assert sum(map(len, teams.values())) == 5
        for _ in range(25):
            actions = {name: [a.choose(random) for a in team] for name, team in teams.items()}
            infos = env.step(actions)
            for name, team in teams.items():
                outcomes = [a.act(action) for a, action in zip(team, actions[name], strict=True)]
                info = infos[name]
                assert info.agents == [agent.id for agent in team]
                assert [
                    *zip(info.rewards, info.local_done, info.max_reached, strict=True)
                ] == outcomes
                assert info.vector_observations.tolist() == [a.vector() for a in team]


def test_teams_of_a_current_build_are_one_brain_with_steady_rows(scripted):
    red, blue = {"key": "Tennis?team=0"}, {"key": "Tennis?team=1"}
    script = scripted(
        [
            [asks(0, 1.0, **red), asks(1, 2.0, **blue), asks(2, 3.0, **red)],
            [ends(0, 9.0, 1, group_reward=2, truncated=True, **red)],
            [asks(2, 6.0, 0.5, **red), asks(7, 4.0, **red), asks(1, 5.0, **blue)],
            [asks(2, 7.0, **red), ends(7, 8.0, -1, **red), asks(1, 9.0, **blue)],
            [asks(2, **red), asks(1, **blue)],
        ]
    )
    env = UnityEnvironment("scene")
    assert env.brain_names == ["Tennis"]
    assert env.reset()["Tennis"].agents == [0, 2, 1]
    info = env.step([0.25, 0.5, 0.75])["Tennis"]
    assert (info.agents, info.vector_observations.tolist()) == ([7, 2, 1], [[4], [6], [5]])
    assert (info.rewards, info.local_done, info.max_reached) == ([3, 0.5, 0], *[[1, 0, 0]] * 2)
    info = env.step([-0.25, -0.5, -0.75])["Tennis"]
    assert (info.vector_observations[0], info.rewards[0], info.local_done) == (8, -1, [1, 0, 0])
    assert env.step([1, 0.125, -1])["Tennis"].agents == [2, 1]
    assert script.sent(red["key"]) == [[[0.25], [0.5]], None, [[-0.5], [-0.25]], [[0.125]]]
    assert script.sent(blue["key"]) == [[[0.75]], None, [[-0.75]], [[-1]]]


def test_a_current_build_changes_its_speed_and_joins_its_sensors(scripted):
    script = scripted(itertools.repeat([asks(0, [floats([1], "a"), floats([[2, 3]], "b")])]))
    env = UnityEnvironment("scene")
    assert env.reset()["Agent"].vector_observations.tolist() == [[1, 2, 3]]
    for train_mode in (False, False, True):
        env.reset(train_mode=train_mode)
    messages = [reply.messages for reply in script.replies]
    assert messages == [setting_messages(REAL_TIME), [], setting_messages(TRAINING)]


def test_a_wrong_action_sends_nothing(scripted):
    script = scripted(itertools.repeat([asks(0), asks(1, key="B")]), continuous=0, branches=(2,))
    env = UnityEnvironment("scene")
    with pytest.raises(UnityActionException, match="Call reset"):
        env.step()
    env.reset()
    for wrong, cause in [
        (0, "dict"),
        ({"C": 0}, "'C'"),
        ({"B": [0, 1]}, "gave 2"),
        ({"B": 2}, "below"),
    ]:
        with pytest.raises(UnityActionException, match=cause):
            env.step(wrong)
    assert script.replies == []


def test_the_loop_for_reacher_on_unitys_runtime_matches_the_vector_env(real_player):
    build, random = real_player("learn_reach"), np.random.default_rng(0)
    with (
        closing(UnityEnvironment(build, seed=3, no_graphics=True)) as env,
        UnityVectorEnv(build, seed=3, expected_agents=12) as vector_env,
    ):
        (name,) = env.brain_names
        first = env.reset()[name].vector_observations
        np.testing.assert_array_equal(first, vector_env.reset()[0])
        endings = 0
        for _ in range(70):
            actions = np.clip(random.standard_normal((12, 2)), -1, 1)
            info = env.step(actions)[name]
            observations, rewards, terminated, truncated, _ = vector_env.step(actions)
            np.testing.assert_array_equal(info.vector_observations, observations)
            np.testing.assert_allclose(info.rewards, rewards)
            assert info.local_done == (terminated | truncated).tolist()
            endings += sum(info.local_done)
    assert endings >= 24


def test_an_action_can_be_a_tensor_that_requires_grad(scripted):
    torch = pytest.importorskip("torch")
    script = scripted(itertools.repeat([asks(0)]))
    with closing(UnityEnvironment("scene", no_graphics=True)) as env:
        env.reset()
        env.step(torch.tensor([0.5], requires_grad=True))
    assert script.sent()[-1] == [[0.5]]


def test_none_for_a_brain_leaves_out_its_memory_and_text(scripted):
    script = scripted(itertools.repeat([asks(0), asks(1)]))
    with closing(UnityEnvironment("scene", no_graphics=True)) as env:
        env.reset()
        name = env.brain_names[0]
        env.step({name: [0.5, 0.25]}, memory={name: None}, text_action={name: None})
    assert script.sent()[-1] == [[0.5], [0.25]]

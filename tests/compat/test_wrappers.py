"""Unity's Gym and PettingZoo wrappers in both their forms, and the small modules beside them."""

import sys
import uuid

import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test

from tests.scripted import KEY, asks, ends
from unity_gym.compat import _gymnasium_envs as newer
from unity_gym.compat.mlagents_envs import env_utils, registry, side_channel, timers
from unity_gym.compat.mlagents_envs import envs as older
from unity_gym.compat.mlagents_envs.environment import UnityEnvironment
from unity_gym.compat.mlagents_envs.exception import UnityEnvironmentException

A, B = (f"{KEY}?agent_id={n}" for n in (0, 1))
START = [asks(0, 1), asks(1, 2)]
# A's episode ends in the tick in which its next one begins. Then B runs out of time.
GAME = [[ends(0, 3, 5), asks(0, 4), asks(1, 5, 1)], [ends(1, 6, 7, truncated=True), asks(0, 7, 2)]]


@pytest.fixture
def game(scripted):
    def ticks():
        while not (yield START).actions:
            pass
        for tick in GAME:  # noqa: UP028  # a list takes no reply
            yield tick

    script = scripted(ticks, continuous=2)
    env = UnityEnvironment("scene")
    yield env, script
    env.close()


def test_the_older_parallel_env_loses_no_reward_and_no_action(game):
    env, script = older.UnityParallelEnv(game[0]), game[1]
    assert list(env.reset()) == env.agents == [A, B]
    seen, rewards, dones, _ = env.step({A: [0.25, -0.5], B: [1, 0]})
    assert (seen, rewards, dones) == ({A: 3, B: 5}, {A: 5, B: 1}, {A: True, B: False})
    assert env.step({A: None, B: [0, 1]})[:3] == ({A: 4}, {A: 0}, {A: False})
    _, rewards, _, infos = env.step({A: [1, 1]})
    assert (rewards, infos[B]["interrupted"]) == ({B: 7, A: 2}, True)
    assert script.sent()[-2:] == [[[0.25, -0.5], [1, 0]], [[1, 1], [0, 1]]]
    assert env.action_space(A).dtype == np.float32


def test_the_older_aec_env_shows_every_report_once(game):
    env, turns = older.UnityAECEnv(game[0]), []
    env.reset()
    for agent in env.agent_iter(6):
        seen, reward, done, _ = env.last()
        turns.append((agent, seen.item(), reward, done))
        env.step(None if done else [0, 0])
    assert turns == [
        (A, 1, 0, False),
        (B, 2, 0, False),
        (A, 3, 5, True),
        (B, 5, 1, False),
        (A, 4, 0, False),
        (B, 6, 7, True),
    ]


def test_the_newer_parallel_env_plays_one_episode_for_each_agent(game):
    env, actions = newer.UnityParallelEnv(game[0]), {A: [0, 0], B: [0, 0]}
    env.reset()
    assert env.step(actions)[:4] == (
        {A: 3, B: 5},
        {A: 5, B: 1},
        {A: True, B: False},
        {A: False, B: False},
    )
    assert (env.step(actions)[:4], env.agents) == (({B: 6}, {B: 7}, {B: False}, {B: True}), [])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # PettingZoo's advice on names and spaces
@pytest.mark.parametrize("scene", ["balance", "bridge", "tictactoe", "teams"])
def test_the_newer_envs_pass_pettingzoos_tests(scene):
    checks = [(newer.UnityParallelEnv, parallel_api_test), (newer.UnityAECEnv, api_test)]
    # The second cannot read the Tuple that several sensors make.
    for kind, check in checks[: 1 if scene in ("tictactoe", "teams") else 2]:
        env = kind(UnityEnvironment(f"builtin:{scene}", num_areas=2))
        check(env, num_cycles=100)
        env.close()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("scene", ["turn_based", "learn_masked", "hybrid_actions"])
def test_the_newer_aec_env_passes_on_unitys_runtime(real_player, scene):
    env = newer.UnityAECEnv(UnityEnvironment(real_player(scene), no_graphics=True))
    api_test(env, num_cycles=50)
    env.close()


def test_timers_nest():
    timers.reset_timers()
    with timers.hierarchical_timer("outer"):
        assert [timers.timed(abs)(-1) for _ in range(2)] == [1, 1]
    for value in (3, 1, 2):
        timers.set_gauge("speed", value)
    tree = timers.get_timer_tree()
    assert tree["children"]["outer"]["children"]["abs"]["count"] == 2
    assert tree["gauges"] == {"speed": {"value": 2, "min": 1, "max": 3, "count": 3}}


def test_the_other_small_modules():
    first, second = (side_channel.RawBytesChannel(uuid.UUID(int=1)) for _ in range(2))
    first.send_raw_data(b"abc")
    data = side_channel.SideChannelManager([first]).generate_side_channel_messages()
    side_channel.SideChannelManager([second]).process_side_channel_message(data)
    assert second.get_and_clear_received_messages() == [b"abc"]
    assert env_utils.validate_environment_path("nothing") is None
    assert env_utils.launch_executable(sys.executable, ["-c", "exit(3)"]).wait() == 3
    with pytest.raises(UnityEnvironmentException, match="downloads no builds"):
        registry.default_registry["3DBall"]

"""Gymnasium's own checkers, wrappers and registry, on the built-in player."""

import pickle
import socket
import subprocess
import sys

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics

import unity_gym
from unity_gym import UnityEnv, UnityVectorEnv

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore:.*Box observation space m..imum value is -?infinity")
@pytest.mark.filterwarnings("error::UserWarning:gymnasium.utils.env_checker")
@pytest.mark.parametrize("build", ["builtin:balance", "builtin:gridworld"])
def test_check_env_passes(build):
    with gymnasium.make("unity_gym:Unity-v0", build=build).unwrapped as env:
        check_env(env)


@pytest.mark.parametrize(("num_envs", "rows", "players"), [(1, 3, 1), (3, 3, 1), (6, 6, 2)])
def test_make_vec_counts_rows(num_envs, rows, players):
    with gymnasium.make_vec(
        "unity_gym:Unity-v0", num_envs, build="builtin:balance", num_areas=3
    ) as env:
        assert env.reset()[0].shape == (rows, 6)
        commands = [child.cmdline() for child in psutil.Process().children(recursive=True)]
        assert sum("unity_gym._builtin" in command[:3] for command in commands) == players


def test_make_vec_refuses_rows_that_no_number_of_players_has():
    with pytest.raises(ValueError, match="multiple of 3"):
        gymnasium.make_vec("unity_gym:Unity-v0", 4, build="builtin:balance", num_areas=3)


def test_a_seed_repeats_a_run_of_two_players_that_differ():
    def run(env, seed):
        first = env.reset(seed=seed)[0]
        return np.array([first, *(env.step(np.ones((4, 2)))[0] for _ in range(30))])

    with UnityVectorEnv("builtin:balance", 2, num_areas=2, seed=1) as env:
        unused, again, other = run(env, 1), run(env, 1), run(env, 2)
    assert np.array_equal(unused, again)
    assert not np.array_equal(unused, other)
    assert not np.array_equal(unused[:, :2], unused[:, 2:])


def test_next_step_mode_works_under_gymnasiums_observation_wrappers():
    with UnityVectorEnv("builtin:balance", num_areas=3, autoreset_mode="NextStep", seed=0) as env:
        wrapped = RecordEpisodeStatistics(NormalizeObservation(env))
        wrapped.reset()
        endings = sum(wrapped.step(np.ones((3, 2)))[2].sum() for _ in range(40))
        assert endings == len(wrapped.return_queue) > 3
        assert len(env.pop_stats()["Balance/FinalDistance"]) == endings
        assert env.pop_stats() == {}


def test_a_vector_env_renders_a_frame_for_each_row():
    with UnityVectorEnv("builtin:gridworld", num_areas=2, render_mode="rgb_array") as env:
        observations, _ = env.reset()
        assert np.array_equal(env.render(), observations)


@pytest.mark.parametrize("kind", [UnityEnv, UnityVectorEnv, unity_gym.Simulation])
def test_a_pickle_holds_the_arguments_and_only_public_names(kind):
    with kind("builtin:balance", seed=3, parameters={"ball_speed": 2}) as env:
        stored = pickle.dumps(env)
        with pickle.loads(stored) as copy:
            firsts = [each.reset() for each in (env, copy)]
    assert b"unity_gym._" not in stored
    if kind is unity_gym.Simulation:
        firsts = [tick.records["Balance?team=0"].observations for tick in firsts]
    assert np.array_equal(firsts[0][0], firsts[1][0])


def test_a_player_started_elsewhere_is_waited_for_and_left_to_quit_by_itself(capsys):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    late = "import runpy, time; time.sleep(1); "
    late += "runpy.run_module('unity_gym._builtin', run_name='__main__')"
    with subprocess.Popen(
        [sys.executable, "-c", late, "balance", "--mlagents-port", str(port)]
    ) as player:
        with UnityEnv(None, port=port, timeout=60) as env:
            assert env.reset()[0].shape == (6,)
        assert player.wait(30) == 0
    assert f"listening on port {port}. Press Play" in capsys.readouterr().err

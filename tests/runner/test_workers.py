"""Envs in worker processes, threads and forks, with no port chosen by hand."""

import multiprocessing.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import psutil
import pytest
from gymnasium.vector import AsyncVectorEnv

from tests.connection.process.fakes import all_end
from unity_gym import UnityEnv
from unity_gym.errors import PlayerExitedError

METHODS = ["fork", "forkserver", "spawn"]
MAKERS = [partial(UnityEnv, "builtin:balance", seed=seed) for seed in (1, 2)]
TILT = np.array([0.5, -0.25], np.float32)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]


@pytest.fixture(scope="module", autouse=True)
def short_socket_path():
    """Make the fork server's folder now: a test's own has too long a path for a Unix socket."""
    multiprocessing.util.get_temp_dir()


@pytest.fixture(scope="module")
def truth():
    """What each of `MAKERS` sees after one step, in this process."""
    seen = []
    for make in MAKERS:
        with make() as env:
            env.reset()
            seen.append(env.step(TILT)[0].tolist())
    return seen


@pytest.mark.parametrize("method", METHODS)
def test_async_vector_env(truth, players, method):
    env = AsyncVectorEnv(MAKERS, context=method)
    try:
        env.reset()
        assert env.step([TILT, TILT])[0].tolist() == truth
    finally:
        env.close()
    assert not players()


@pytest.mark.parametrize("method", METHODS)
def test_subproc_vec_env(truth, players, method):
    env = pytest.importorskip("stable_baselines3.common.vec_env").SubprocVecEnv(MAKERS, method)
    try:
        env.reset()
        assert env.step(np.array([TILT, TILT]))[0].tolist() == truth
    finally:
        env.close()
    assert not players()


@pytest.mark.filterwarnings("ignore:.*(ERROR|WARN):")
def test_an_error_in_a_worker_arrives_whole(players):
    env = AsyncVectorEnv(MAKERS[:1], context="fork")
    try:
        env.reset()
        (player,) = players()
        player.kill()
        whole = r"(?s)builtin:balance was killed by SIGKILL while running.*Command: .*Log: "
        with pytest.raises(PlayerExitedError, match=whole):
            env.step([TILT])
    finally:
        env.close()


def test_an_env_outlives_its_thread_and_a_fork_that_closes_it(truth):
    with ThreadPoolExecutor(1) as pool:
        made = pool.submit(MAKERS[0])
    with made.result() as env:
        env.reset()
        if not (fork := os.fork()):
            status = 1
            try:
                env.close()
                status = 0
            finally:
                os._exit(status)
        assert os.waitpid(fork, 0)[1] == 0
        assert env.step(TILT)[0].tolist() == truth[0]


PROGRAM = """
import os, sys, unity_gym
env = unity_gym.UnityVectorEnv("builtin:balance")
env.reset()
if not os.fork():
    sys.exit()
os.wait()
env.step(env.action_space.sample())
env.step_async(env.action_space.sample())
print("stepped", flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_program_that_ends_without_close_leaves_nothing(temp_folder, is_killed):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", PROGRAM], text=True, **pipes) as program:
        assert program.stdout.readline() == "stepped\n"
        family = psutil.Process(program.pid).children(recursive=True)
        if is_killed:
            program.kill()
        assert program.communicate(timeout=60) == ("", "")
    assert program.returncode == (-9 if is_killed else 0)
    assert family
    all_end(family)
    assert not list(temp_folder.iterdir())

"""Ctrl-C at any line leaves an env that can be reset, and then steps exactly, or be closed."""

import os
import re
from functools import partial

import pytest

from tests.connection.process.fakes import IDLE, write_script
from tests.players.old import executable
from tests.runner import counting
from tests.runner.counting import assert_plays_exactly, reset, step, walkers
from tests.runner.interrupting import interrupt, lines_of
from unity_gym import Simulation, UnityAECEnv, UnityEnv, UnityParallelEnv, UnityVectorEnv
from unity_gym.errors import PlayerTimeoutError

# With an interrupt between two lines, only the collector can close a socket that has just come.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


def sample(lines, stride):
    """Thin out lines that each cost a launch. UNITY_GYM_INTERRUPT_STRIDE=1 takes them all."""
    return lines[:: int(os.environ.get("UNITY_GYM_INTERRUPT_STRIDE", stride))]


def sb3_env(build):
    return pytest.importorskip("unity_gym.sb3").UnityVecEnv(build)


KINDS = {  # how to make it, its agents a player, and its agents in all
    "single": (UnityEnv, 1, 1),
    "vector": (partial(UnityVectorEnv, num_processes=2), 2, 4),
    "parallel": (UnityParallelEnv, 2, 2),
    "aec": (UnityAECEnv, 2, 2),
    "sb3": (sb3_env, 2, 2),
}


def episode(env):
    """Reset in mid-episode, play to the end, and leave the next reset to Unity."""
    step(env)
    reset(env)
    for _ in range(counting.LENGTH):
        step(env)
    reset(env)


def relaunch(env):
    if hasattr(env, "seed"):
        env.seed(5)
        reset(env)
    else:
        reset(env, seed=5)


def used(env):
    reset(env)
    step(env)
    reset(env)
    return env


@pytest.mark.parametrize("play", [episode, relaunch])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_every_line_of_every_env(scripted, kind, play):
    make, each, agents = KINDS[kind]
    script = scripted(walkers(each), continuous=2)
    with make("scene") as env:
        lines = lines_of(partial(play, used(env)))
        lines, hits = sample(lines, 9) if play is relaunch else lines, 0
        for line in lines:
            hits += interrupt(partial(play, env), line)
            try:
                assert_plays_exactly(env, agents)
                reset(env)
            except Exception as error:
                raise AssertionError(f"after an interrupt at {line}") from error
    assert hits > 0.9 * len(lines) > 40
    assert all(player.closed for player in script.players)


@pytest.mark.slow
def test_every_line_of_a_simulation_and_no_parameter_is_lost(scripted):
    script = scripted(walkers(1), continuous=2)

    def play():
        simulation.step()
        simulation.reset()

    with Simulation("scene") as simulation:
        simulation.set_parameters({"first": 1})
        lines, hits = lines_of(play), 0
        for number, line in enumerate(lines):
            simulation.set_parameters({f"<{number}>": 1})
            hits += interrupt(play, line)
            (records,) = simulation.reset().records.values()
            assert records.observations[0].tolist() == [[0, 0, 0, 0]], line
            heard = [script.players[-1].greeting, *script.replies]
            assert f"<{number}>" in repr([reply.messages for reply in heard]), line
    assert hits > 0.9 * len(lines) > 100


@pytest.mark.parametrize("version", ["API-3", "0.16.0"])
@pytest.mark.slow
def test_a_sample_of_lines_over_a_socket(tmp_path, children, version):
    with UnityEnv(executable(tmp_path, version, "walkers"), timeout=20) as env:
        lines = sample(lines_of(partial(episode, used(env))), 60)
        hits = 0
        for line in lines:
            hits += interrupt(partial(episode, env), line)
            assert_plays_exactly(env, 1)
            reset(env)
        interrupt(partial(episode, env), lines[len(lines) // 2])
    assert hits > len(lines) / 2
    assert not children()


def test_starting_and_ending_a_process_leaves_none(tmp_path, children):
    build = write_script(tmp_path / "Game.x86_64", IDLE)

    def launch():
        with pytest.raises(PlayerTimeoutError):
            UnityEnv(build, timeout=0.001, log_dir=tmp_path)

    lines = [
        line for line in lines_of(launch) if re.search("_player|_session|driver|pool", line[0])
    ]
    for line in sample(lines, 5):
        interrupt(launch, line)
        assert not children(), line

"""PettingZoo's own checks, on the built-in scenes."""

from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest
from pettingzoo import test as checks

import unity_gym

SCENES = ["balance", "gridworld", "teams", "tictactoe"]
CYCLES = 60
# max_cycles_test needs every episode to last five steps. With this seed and size, gridworld's
# walkers start at least five moves from the goal and the pit.
OPTIONS = {"seed": 5, "num_areas": 2, "parameters": {"size": 12}}

pytestmark = pytest.mark.slow


@pytest.fixture
def module(scene):
    """The scene as a PettingZoo module. Its envs are closed here, as the checks leave some open."""
    with ExitStack() as stack:

        def make(factory, **options):
            return stack.enter_context(factory(f"builtin:{scene}", **OPTIONS, **options))

        yield SimpleNamespace(
            env=partial(make, unity_gym.env), parallel_env=partial(make, unity_gym.parallel_env)
        )


@pytest.mark.parametrize("respawn", ["wait", "join"])
@pytest.mark.parametrize("scene", SCENES)
def test_the_parallel_api(module, respawn):
    checks.parallel_api_test(module.parallel_env(respawn=respawn), num_cycles=CYCLES)


# These are advice on style, about names and spaces that the scene decides.
@pytest.mark.filterwarnings("ignore:We recommend agents to be named", "ignore:.*probably")
@pytest.mark.parametrize("respawn", ["wait", "join"])
@pytest.mark.parametrize("scene", SCENES)
def test_the_aec_api(module, respawn):
    checks.api_test(module.env(respawn=respawn), num_cycles=CYCLES)


@pytest.mark.parametrize("scene", SCENES)
def test_a_seed_decides_an_aec_run(module):
    checks.seed_test(module.env, num_cycles=CYCLES)


@pytest.mark.parametrize("scene", SCENES)
def test_a_seed_decides_a_parallel_run(module):
    checks.parallel_seed_test(module.parallel_env, num_cycles=CYCLES)


@pytest.mark.filterwarnings("ignore:.*probably too", "ignore:State numpy array is all zeros")
@pytest.mark.parametrize("scene", SCENES)
def test_the_state(module, scene):
    count = OPTIONS["num_areas"] * {"teams": 4, "tictactoe": 2}.get(scene, 1)
    envs = module.env(expected_agents=count), module.parallel_env(expected_agents=count)
    checks.state_test(*envs, num_cycles=CYCLES)


# The check expects every agent to act in every cycle, which rules out a game of turns.
@pytest.mark.parametrize("scene", ["balance", "gridworld", "teams"])
def test_max_cycles(module):
    checks.max_cycles_test(module)


@pytest.mark.parametrize("scene", SCENES)
def test_rendering(module, scene):
    modes = []

    def env(render_mode):
        modes.append(render_mode)
        return module.env(render_mode=render_mode)

    checks.render_test(env)
    assert ("rgb_array" in modes) == (scene != "balance")

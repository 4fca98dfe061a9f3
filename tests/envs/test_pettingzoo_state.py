"""The global state and the dicts of spaces, in the parallel and AEC envs."""

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from pettingzoo.utils.conversions import parallel_to_aec

from tests.scripted import asks, ends, floats
from unity_gym import UnityAECEnv, UnityParallelEnv
from unity_gym.errors import SceneError

BOTH = pytest.mark.parametrize("kind", [UnityParallelEnv, UnityAECEnv])
OTHER = "Other?team=0"
ONE_ENDS_EARLY = [
    [asks(0, 1), asks(1, 2)],
    [ends(0, 3), asks(0, 9), asks(1, 4)],
    [asks(0, 9), ends(1, 5, truncated=True)],
]


def test_the_parallel_state_has_a_final_observation_and_then_zeros(scripted):
    scripted(ONE_ENDS_EARLY)
    env = UnityParallelEnv("scene", expected_agents=2)
    env.reset()
    states = [env.state()]
    for _ in range(3):
        env.step({name: [0] for name in env.agents})
        states.append(env.state())
    assert np.array(states).tolist() == [[1, 2], [3, 4], [0, 5], [0, 0]]


def test_the_aec_state_is_what_the_agents_observe_at_every_turn(scripted):
    scripted(ONE_ENDS_EARLY)
    env = UnityAECEnv("scene", expected_agents=2)
    env.reset()
    states = [env.state()]
    for _ in env.agent_iter():
        env.step(None if any(env.last()[2:4]) else [0])
        states.append(env.state())
    assert np.array(states).tolist() == [[1, 2], [1, 2], [3, 4], [0, 4], [0, 5], [0, 0]]


def test_agents_with_different_spaces_keep_their_places_through_turns(scripted):
    first, second = [asks(0, 1)], [asks(1, [floats([[2, 3]]), floats([4], "z")], key=OTHER)]
    scripted([first, second, first, second])
    env = UnityParallelEnv("scene", expected_agents=2)
    env.reset()
    assert env.state().tolist() == [1, 0, 0, 0]
    env.step({"Agent_0": [0]})
    assert env.state().tolist() == [1, 2, 3, 4]
    assert env.state() in env.state_space


def test_the_state_of_cameras_is_the_flattened_observations():
    options = {"seed": 0, "expected_agents": 4}
    with (
        UnityParallelEnv("builtin:teams", **options) as env,
        UnityParallelEnv("builtin:teams", flatten_observations=True, **options) as flat,
    ):
        env.reset()
        observations, _ = flat.reset()
        assert np.array_equal(env.state(), np.concatenate(list(observations.values())))
        assert env.state_space.shape == (4 * (42 * 42 * 3 + 12),)
        assert env.state() in env.state_space


@BOTH
def test_the_state_shares_no_memory(scripted, kind):
    scripted([[asks(0, 7)]])
    env = kind("scene", expected_agents=1)
    result = env.reset()
    env.state()[:] = -1
    (result[0]["Agent_0"] if result else env.observe("Agent_0"))[:] = -2
    assert env.state().tolist() == [7]


@BOTH
@pytest.mark.parametrize("options", [{}, {"expected_agents": 2, "respawn": "join"}])
def test_without_fixed_agents_the_errors_say_what_to_pass(scripted, kind, options):
    scripted(ONE_ENDS_EARLY)
    env = kind("scene", **options)
    env.reset()
    with pytest.raises(NotImplementedError, match=r'expected_agents.*respawn="wait"'):
        env.state()
    with pytest.raises(AttributeError, match=r'expected_agents.*respawn="wait"'):
        _ = env.state_space


def test_pettingzoos_conversion_takes_the_state_space_where_there_is_one(scripted):
    scripted(ONE_ENDS_EARLY)
    assert not hasattr(parallel_to_aec(UnityParallelEnv("scene")), "state_space")
    assert parallel_to_aec(UnityParallelEnv("scene", expected_agents=2)).state_space.shape == (2,)


@BOTH
def test_the_state_needs_a_reset(scripted, kind):
    scripted(ONE_ENDS_EARLY)
    with pytest.raises(ResetNeeded, match="before state"):
        kind("scene", expected_agents=2).state()


def test_an_unexpected_agent_is_an_error_and_is_in_the_dicts_of_spaces(scripted):
    scripted([[asks(0)], [asks(0), asks(1, [floats([1, 2])], key=OTHER)]])
    env = UnityParallelEnv("scene", expected_agents=1)
    env.reset()
    assert list(env.observation_spaces) == list(env.action_spaces) == ["Agent_0"]
    env.step({"Agent_0": [0]})
    with pytest.raises(SceneError, match=r"Other_1.*expected_agents"):
        env.state()
    assert env.state_space.shape == (1,)
    for name in ("Agent_0", "Other_1"):
        assert env.observation_spaces[name] is env.observation_space(name)
        assert env.action_spaces[name] is env.action_space(name)


@BOTH
@pytest.mark.parametrize("name", ["state_space", "observation_spaces", "action_spaces"])
def test_a_program_can_assign_spaces_of_its_own(scripted, kind, name):
    scripted(ONE_ENDS_EARLY)
    env, own = kind("scene"), object()
    setattr(env, name, own)
    assert getattr(env, name) is own

"""Corners of the rules on resets, last steps and mistakes."""

import numpy as np
import pytest

from tests.scripted import asks, ends
from unity_gym import Simulation, UnityEnv, UnityParallelEnv, UnityVectorEnv
from unity_gym._connection.protocol import Capabilities
from unity_gym.errors import UnityWarning


def test_resets_in_a_row_after_an_ending_leave_the_scene_alone(scripted):
    script = scripted([[asks(0)], [ends(0), asks(0, 2)]])
    env = UnityEnv("scene")
    env.reset()
    env.step([0])
    assert [env.reset()[0].item() for _ in range(3)] == [2, 2, 2]
    assert "reset" not in script.sent()


def test_a_row_that_got_the_no_op_is_in_mid_episode(scripted):
    script = scripted(
        [
            [asks(0), asks(1)],
            [ends(0), asks(0, 10), asks(1)],
            [asks(0, 11), ends(1), asks(1, 20)],
            [asks(0, 30), asks(1, 31)],
        ]
    )
    env = UnityVectorEnv("scene", expected_agents=2, autoreset_mode="NextStep")
    env.reset()
    for _ in range(2):
        env.step(np.zeros((2, 1)))
    assert env.reset()[0].ravel().tolist() == [30, 31]
    assert script.sent()[-1] == "reset"


def test_agents_that_a_reset_replaces_without_a_word_hand_on_their_rows(scripted):
    scripted([[asks(1), asks(2)], [asks(1), asks(2)], [asks(3, 30), asks(2, 20)]])
    env = UnityVectorEnv("scene", expected_agents=2, timeout=0.05)
    env._pool.drivers[0].agents.capabilities = Capabilities(
        reports_removals=False
    )  # as up to API-13
    env.reset()
    env.step(np.zeros((2, 1)))
    assert env.reset()[0].ravel().tolist() == [30, 20]


def test_a_newcomer_does_not_cut_the_last_step_short(scripted):
    scripted([[asks(1)], [asks(2)], [asks(1, 9, 7)]])
    env = UnityParallelEnv("scene", max_cycles=1)
    env.reset()
    assert env.step({"Agent_0": [0]})[:2] == ({"Agent_0": [9]}, {"Agent_0": 7})


@pytest.mark.parametrize(
    "options",
    [
        {"behavior": ["Agent", "Agnet"]},
        {"policies": {"Agnet?team=1": print}},
        {"reset_on_done": {"Agnet": False}},
    ],
)
def test_a_misspelt_behavior_is_pointed_out(scripted, options):
    scripted([[asks(0)]])
    with pytest.warns(UnityWarning, match="'Agnet' so far. Did you mean 'Agent'"):
        UnityEnv("scene", **options)


def test_a_closed_env_says_so(scripted):
    scripted([[asks(0)]] * 2)
    env = UnityVectorEnv("scene", expected_agents=1, num_areas=None)
    env.reset()
    env.step_async([[0]])
    env.close()
    for call in (env.step_wait, lambda: env.step([[0]]), lambda: env.set_parameters({"a": 1})):
        with pytest.raises(ValueError, match="is closed"):
            call()


def test_a_list_in_place_of_a_dict_is_a_type_error(scripted):
    scripted([[asks(0)]])
    for kind in (UnityEnv, UnityVectorEnv):
        with pytest.raises(TypeError, match="options must be a dict"):
            kind("scene", expected_agents=1).reset(options=[1])
    with pytest.raises(TypeError, match="must map behavior keys"):
        Simulation("scene").step([1])

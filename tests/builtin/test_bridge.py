"""The rules of builtin:bridge."""

import numpy as np
import pytest

from unity_gym import UnityGroupEnv

STAY, UP, DOWN, RIGHT = 0, 1, 2, 4


@pytest.fixture
def env():
    with UnityGroupEnv("builtin:bridge", seed=0) as env:
        yield env


def play(env, observation, moves):
    """Make the same moves in every arena, by the walkers' first rows. Return the steps."""
    rows = observation["agents"][..., :3].argmax(axis=-1)
    return [env.step(np.take(each, rows)) for each in moves]


def test_the_group_wins_over_the_walker_that_fell(env):
    moves = [[DOWN, RIGHT, UP], [RIGHT] * 3, *[[RIGHT] * 3] * 3]
    observation, _ = env.reset()
    for _ in range(2):  # the second time with a walker that has come back
        steps = play(env, observation, moves)
        observation = steps[-1][0]
        assert [step[0]["alive"].sum() for step in steps] == [12, 8, 8, 8, 12]
        np.testing.assert_allclose(
            [step[1][0] + 0.005 for step in steps], [0, 0, 0, 0.2, 1], atol=1e-6
        )
        assert steps[-1][2].all()
    assert env.pop_stats() == {"Bridge/Won": [1] * 8}


def test_a_second_fall_loses_and_waiting_is_truncated(env):
    *_, (observation, rewards, terminated, _, _) = play(env, env.reset()[0], [[RIGHT] * 3] * 2)
    assert terminated.all()
    np.testing.assert_allclose(rewards, -0.005, 1e-6)

    steps = play(env, observation, [[STAY] * 3] * 15)
    assert [step[3].all() for step in steps] == [False] * 14 + [True]


def test_a_reset_brings_the_fallen_back(env):
    *_, last = play(env, env.reset()[0], [[STAY, RIGHT, STAY]] * 2)
    assert last[0]["alive"].sum() == 8
    assert env.reset()[0]["alive"].all()

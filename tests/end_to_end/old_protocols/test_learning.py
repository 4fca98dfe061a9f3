"""Scripts for training run on old builds as they stand."""

import numpy as np
import pytest
from gymnasium import spaces

import unity_gym
from tests.end_to_end.mono.test_learning import trained_to_pass
from tests.players.old import executable


@pytest.mark.parametrize("version", ["API-3", "API-4"])
def test_ppo_learns_to_balance(version, tmp_path):
    """Random play earns less than 0, and the best 10."""
    ppo = pytest.importorskip("stable_baselines3").PPO
    build = executable(tmp_path, version, "balance", areas=8)

    assert trained_to_pass(5, ppo, build, 40_000)[1] > 5


def test_udacitys_banana_loop(tmp_path):
    choices = np.random.default_rng(0).integers(4, size=(2, 300))
    with unity_gym.UnityEnv(executable(tmp_path, "API-4", "banana")) as env:
        assert env.observation_space.shape == (37,)
        assert env.action_space == spaces.Discrete(4)
        for episode in choices:
            state, _ = env.reset()
            assert state.tolist() == [0, 0, *range(35)]
            actions, score, done = iter(episode), 0, False
            while not done:
                state, reward, terminated, truncated, _ = env.step(next(actions))
                score += reward
                done = terminated or truncated
            assert score == np.sum(episode == 0)
            assert (terminated, truncated, list(actions)) == (False, True, [])

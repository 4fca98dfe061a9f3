"""Stable-Baselines3 learns on the runtime, with every agent as a row."""

import numpy as np
import pytest

import unity_gym

N_STEPS = 128


def mean_return_on_passing(goal, algorithm, build, steps):
    """Train until the last 100 episodes' mean return passes `goal`, or `steps` are used up."""
    with unity_gym.sb3.UnityVecEnv(build, seed=0) as env:
        model = algorithm("MlpPolicy", env, n_steps=N_STEPS, seed=0, device="cpu")
        rollout = N_STEPS * env.num_envs
        for _ in range(steps // rollout):
            model.learn(rollout, reset_num_timesteps=False)
            returns = [episode["r"] for episode in model.ep_info_buffer]
            if len(returns) == 100 and np.mean(returns) > goal:
                break
    print(f"mean return {np.mean(returns):.3f} after {model.num_timesteps} steps")
    return np.mean(returns)


def test_ppo_learns_to_reach_the_target(real_player):
    """Random play earns -0.57, and the best 1.89."""
    ppo = pytest.importorskip("stable_baselines3").PPO

    assert mean_return_on_passing(1.7, ppo, real_player("learn_reach"), 45_000) > 1.7


def test_maskable_ppo_learns_to_follow_the_cue(real_player):
    """Random play within the masks earns 4.6, and the best 10. A masked action costs 100."""
    maskable_ppo = pytest.importorskip("sb3_contrib").MaskablePPO

    assert mean_return_on_passing(8.5, maskable_ppo, real_player("learn_masked"), 20_000) > 8.5

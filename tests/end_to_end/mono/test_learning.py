"""Stable-Baselines3 learns on the runtime, with every agent as a row."""

import numpy as np
import pytest

import unity_gym

N_STEPS = 128


def trained_to_pass(goal, algorithm, build, steps):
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
    return model, np.mean(returns)


def first_returns(build, act, count=60):
    """Return what the first episodes of a seeded run earn, in the order of their ends."""
    with unity_gym.sb3.UnityVecEnv(build, seed=1) as env:
        observations, returns = env.reset(), []
        while len(returns) < count:
            observations, _, _, infos = env.step(act(env, observations))
            returns += [info["episode"]["r"] for info in infos if "episode" in info]
    return returns[:count]


def test_ppo_learns_to_reach_the_target_and_earns_the_same_once_exported(real_player, tmp_path):
    """Random play earns -0.57, and the best 1.89."""
    ppo, build = pytest.importorskip("stable_baselines3").PPO, real_player("learn_reach")

    model, mean_return = trained_to_pass(1.7, ppo, build, 45_000)
    assert mean_return > 1.7

    pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    unity_gym.onnx.export(model, tmp_path / "reach.onnx")
    policy = unity_gym.onnx.OnnxPolicy(tmp_path / "reach.onnx")
    predicted = first_returns(build, lambda _, seen: model.predict(seen, deterministic=True)[0])
    played = first_returns(build, lambda env, _: policy.act(env))
    print(f"mean return {np.mean(predicted):.5f} by predict, {np.mean(played):.5f} by OnnxPolicy")
    assert np.mean(played) > 1.7
    assert played == pytest.approx(predicted, abs=1e-3)


def test_maskable_ppo_learns_to_follow_the_cue(real_player):
    """Random play within the masks earns 4.6, and the best 10. A masked action costs 100."""
    maskable_ppo = pytest.importorskip("sb3_contrib").MaskablePPO

    assert trained_to_pass(8.5, maskable_ppo, real_player("learn_masked"), 20_000)[1] > 8.5

"""Train one policy for both runners of a team, against a scripted team.

python examples/team_vs_opponent.py
"""

import numpy as np
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.utils import safe_mean

from unity_gym.sb3 import UnityVecEnv

STAY, TO_LOWER, TO_HIGHER = range(3)
random = np.random.default_rng(0)


def sleepy_chaser(batch):
    """Move toward the coin half of the time. A row is an agent that requests a decision."""
    to_coin = batch.observations[:, :2]  # flattened like the learner's, so "coin" comes first
    moves = np.select([to_coin < 0, to_coin > 0], [TO_LOWER, TO_HIGHER], STAY)
    moves[random.random(len(batch)) < 0.5] = STAY
    return moves


with UnityVecEnv(
    "builtin:teams",
    behavior="Teams?team=0",  # these agents are the rows
    policies={"Teams?team=1": sleepy_chaser},  # and these are played inside the env
    sensors=["coin", "runners"],  # the camera is never decoded
    num_areas=4,
    seed=0,
) as env:
    print(f"{env.num_envs} agents observe {env.observation_space.shape}, act in {env.action_space}")

    # Each reward includes the group's, so a runner also gains from its teammate's coins.
    model = MaskablePPO("MlpPolicy", env, n_steps=64, gamma=0.7, learning_rate=1e-3, seed=0)

    before, _ = evaluate_policy(model, env, n_eval_episodes=40, deterministic=False)
    while model.num_timesteps < 8_000:
        model.learn(1024, reset_num_timesteps=False)
        recent = safe_mean([episode["r"] for episode in model.ep_info_buffer])
        print(f"{model.num_timesteps:6} steps: recent return {recent:.2f}")
    after, _ = evaluate_policy(model, env, n_eval_episodes=40, deterministic=False)
    print(f"mean return: {before:.2f} before, {after:.2f} after")

"""PPO on a scene with many agents. Each of them is a row of the same batch.

python examples/ppo.py [BUILD]
"""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import safe_mean

from unity_gym.sb3 import UnityVecEnv

build = sys.argv[1] if len(sys.argv) > 1 else "builtin:balance"

# A scene that does not replicate its training area ignores num_areas, and keeps its own agents.
with UnityVecEnv(build, num_areas=8, seed=0) as env:
    print(f"{env.num_envs} agents observe {env.observation_space.shape}, act in {env.action_space}")

    # n_steps counts for each row, so with many rows a small number still fills a batch.
    model = PPO("MlpPolicy", env, n_steps=128, seed=0)

    before, _ = evaluate_policy(model, env, n_eval_episodes=40, deterministic=False)
    while model.num_timesteps < 12_000:
        model.learn(2048, reset_num_timesteps=False)
        recent = safe_mean([episode["r"] for episode in model.ep_info_buffer])
        print(f"{model.num_timesteps:6} steps: recent return {recent:.2f}")
    after, _ = evaluate_policy(model, env, n_eval_episodes=40, deterministic=False)
    print(f"mean return: {before:.2f} before, {after:.2f} after")

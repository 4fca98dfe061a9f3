"""MaskablePPO on a scene with a camera and action masks. It never tries a forbidden move.

python examples/maskable_ppo.py [BUILD]
"""

import sys

from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.utils import safe_mean

from unity_gym.sb3 import UnityVecEnv

build = sys.argv[1] if len(sys.argv) > 1 else "builtin:gridworld"

with UnityVecEnv(build, num_areas=8, parameters={"size": 3}, seed=0) as env:
    # MaskablePPO calls the env's action_masks(), so no wrapper is needed.
    # Use "MlpPolicy" for a scene without images, and "MultiInputPolicy" for several sensors.
    model = MaskablePPO("CnnPolicy", env, n_steps=64, n_epochs=4, seed=0)

    before, _ = evaluate_policy(model, env, n_eval_episodes=200, deterministic=False)
    while model.num_timesteps < 8_000:
        model.learn(1024, reset_num_timesteps=False)
        recent = safe_mean([episode["r"] for episode in model.ep_info_buffer])
        print(f"{model.num_timesteps:6} steps: recent return {recent:.2f}")
    after, _ = evaluate_policy(model, env, n_eval_episodes=200, deterministic=False)
    print(f"mean return: {before:.2f} before, {after:.2f} after")

"""A plain Gymnasium loop: one agent, random legal actions.

python examples/gymnasium_loop.py [BUILD]
"""

import sys

import unity_gym

build = sys.argv[1] if len(sys.argv) > 1 else "builtin:gridworld"

with unity_gym.UnityEnv(build, seed=0) as env:
    print("observations:", env.observation_space)
    print("actions:", env.action_space)

    for episode in range(5):
        observation, info = env.reset()
        total, terminated, truncated = 0.0, False, False
        while not (terminated or truncated):
            action = env.action_space.sample(info.get("action_mask"))
            observation, reward, terminated, truncated, info = env.step(action)
            total += reward
        print(f"episode {episode}: return {total:.2f}", "(out of time)" if truncated else "")

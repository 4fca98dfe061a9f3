"""Stable-Baselines3 takes `UnityToGymWrapper` in both forms. Old Gym is installed only here."""

import subprocess
import sys

import pytest

LEARNS = """
import sys, unity_gym.compat
unity_gym.compat.install(gymnasium=sys.argv[1] == "gymnasium")
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.envs.unity_gym_env import UnityToGymWrapper
from stable_baselines3 import PPO
env = UnityToGymWrapper(UnityEnvironment(sys.argv[2], no_graphics=True))
assert isinstance(env, __import__(sys.argv[1]).Env)
model = PPO("MlpPolicy", env, n_steps=128, learning_rate=3e-3, gamma=0.5, seed=0).learn(1280)
print(model.ep_info_buffer[-1]["r"] + model.ep_info_buffer[-2]["r"])
env.close()
"""


@pytest.mark.parametrize("form", ["gym", "gymnasium"])
def test_stable_baselines3_learns_through_the_wrapper(real_player, form):
    words = [sys.executable, "-c", LEARNS, form, real_player("learn_cue")]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) >= 18  # of 20, and 7 at random

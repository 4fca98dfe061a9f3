"""Every kind of env, and a small scene that fits them all."""

from functools import partial

import gymnasium
import pytest

from tests.scripted import asks, ends
from unity_gym import UnityAECEnv, UnityAsyncEnv, UnityEnv, UnityParallelEnv, UnityVectorEnv


def sb3_env(*args, **options):
    return pytest.importorskip("unity_gym.sb3").UnityVecEnv(*args, **options)


def dummy_vec_env(build):
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    return vec_env.DummyVecEnv([partial(UnityEnv, build)])


KINDS = {
    "single": UnityEnv,
    "wrapped": lambda build: gymnasium.wrappers.FrameStackObservation(UnityEnv(build), 2),
    "vector": partial(UnityVectorEnv, expected_agents=1),
    "next_step": partial(UnityVectorEnv, expected_agents=1, autoreset_mode="NextStep"),
    "parallel": UnityParallelEnv,
    "aec": UnityAECEnv,
    "async": UnityAsyncEnv,
    "sb3": sb3_env,
    "dummy": dummy_vec_env,
}


def two_steps(key="Agent?team=0"):
    """Episodes with rewards of 1 and 2, in which choice 0 is masked and then choice 1."""
    while True:
        tick = [asks(0, 0.0, key=key, forbidden=(1, 0, 0))]
        while True:
            if (yield tick).is_reset or (
                yield [asks(0, 1.0, 1, key=key, forbidden=(0, 1, 0))]
            ).is_reset:
                break
            tick = [ends(0, 2.0, 2, key=key), asks(0, 0.0, key=key, forbidden=(1, 0, 0))]

"""An agent that observes nothing is named, where Stable-Baselines3 would fail without a word."""

import itertools

import pytest
from stable_baselines3 import PPO

from tests.scripted import asks, floats
from unity_gym import UnityAsyncEnv
from unity_gym.errors import SceneError
from unity_gym.sb3 import Trainer, UnityVecEnv


@pytest.fixture(params=[[], [floats([])]], ids=["no sensor", "a sensor of size 0"])
def script(scripted, request):
    return scripted(itertools.repeat([asks(0, request.param)]))


def test_the_vec_env_refuses_it_and_ends_its_player(script):
    with pytest.raises(SceneError, match=r"'Agent\?team=0' has no sensor"):
        UnityVecEnv("scene")
    assert script.players[0].closed


@pytest.mark.usefixtures("script")
def test_the_trainer_refuses_it():
    with UnityAsyncEnv("scene") as env, pytest.raises(SceneError, match="has no sensor"):
        Trainer(env).add(PPO, "MlpPolicy")

"""What a newcomer tries first gives its result, or advice that works."""

import inspect
import os
import pickle
import subprocess
import sys

import pytest

import unity_gym
from tests.scripted import asks
from unity_gym.errors import SceneError


def test_agent_iter_needs_a_reset(scripted):
    scripted([[asks(0)]] * 3)
    with unity_gym.UnityAECEnv("scene") as env, pytest.raises(ValueError, match="Call reset"):
        env.agent_iter()


def test_a_game_of_turns_is_sent_to_the_aec_env(scripted):
    scripted([[asks(0)], [asks(1)]] * 20)
    with pytest.raises(SceneError, match="UnityAECEnv"), unity_gym.UnityEnv("scene") as env:  # noqa: PT012
        env.reset()
        env.step(env.action_space.sample())


def test_a_class_shows_its_source_and_is_pickled_by_its_public_name(scripted):
    assert "def step" in inspect.getsource(unity_gym.UnityEnv)
    scripted([[asks(0)]] * 3)
    with unity_gym.UnityEnv("scene") as env:
        for each in (env, unity_gym.UnityEnv):
            assert b"unity_gym._" not in pickle.dumps(each)
    assert pickle.loads(pickle.dumps(unity_gym.UnityEnv)) is unity_gym.UnityEnv


@pytest.mark.slow
@pytest.mark.parametrize("text", ["{", "[1]", '{"a": 1}', '{"a b!": {}}', "null"])
def test_a_malformed_variable_of_ids_does_not_stop_the_import(text):
    variables = os.environ | {"UNITY_GYM_IDS": text}
    subprocess.run([sys.executable, "-c", "import unity_gym"], env=variables, check=True)

"""Models and pickles that the release made open whole, and work. These need extras."""

import numpy as np
import pytest
from PIL import Image

import unity_gym
from tests.release.v0_1.stored import FILES, assert_holds, expected, first_step, load, public_state


@pytest.fixture
def onnx():
    pytest.importorskip("onnxruntime", reason="needs the onnx extra")
    return unity_gym.onnx


@pytest.fixture
def ppo():
    return pytest.importorskip("stable_baselines3", reason="needs the sb3 extra").PPO


def stored_batch():
    observations = np.float32(expected()["values"]["PolicyBatch"]["observations"]["values"])
    return unity_gym.PolicyBatch(
        observations, np.ones((4, 0), bool), np.arange(4), np.ones(4, bool)
    )


def assert_stored_actions(actions):
    np.testing.assert_allclose(actions, expected()["actions"]["PolicyBatch"], atol=1e-6)


def test_the_model_and_the_pickled_policy_answer_a_handmade_batch(onnx):
    assert_stored_actions(onnx.OnnxPolicy(FILES / "balance.onnx")(stored_batch()))
    assert type(load("OnnxPolicy")) is onnx.OnnxPolicy
    assert_stored_actions(load("OnnxPolicy")(stored_batch()))


@pytest.mark.usefixtures("onnx")
def test_an_env_keeps_its_onnx_policy():
    name = "env_with_OnnxPolicy"
    with load(name) as env:
        assert first_step(env) == pytest.approx(expected()["first_steps"][name], abs=1e-6)


def test_the_model_acts_in_todays_env_as_the_archive_does(onnx, ppo):
    with unity_gym.UnityEnv("builtin:balance", seed=0) as env:
        observation, _ = env.reset()
        action = onnx.OnnxPolicy(FILES / "balance.onnx").act(env)
    predicted, _ = ppo.load(FILES / "balance.zip").predict(observation, deterministic=True)
    np.testing.assert_allclose(action, predicted, atol=1e-6)


def test_the_archive_predicts_as_it_did_and_goes_on_learning(ppo):
    observations = stored_batch().observations
    with unity_gym.sb3.UnityVecEnv("builtin:balance", num_areas=2, seed=0) as env:
        model = ppo.load(FILES / "balance.zip", env)
        before, _ = model.predict(observations, deterministic=True)
        assert_stored_actions(before)
        model.learn(64, reset_num_timesteps=False)
    assert model.num_timesteps == 128 + 64
    assert not np.allclose(model.predict(observations, deterministic=True)[0], before, atol=1e-6)


@pytest.mark.usefixtures("ppo")
def test_the_sb3_env_plays_as_it_did():
    with load("UnityVecEnv") as env:
        assert type(env) is unity_gym.sb3.UnityVecEnv
        assert first_step(env) == pytest.approx(expected()["first_steps"]["UnityVecEnv"], abs=1e-6)


@pytest.mark.parametrize(("name", "kind"), [("Picture", "PNG"), ("Animation", "GIF")])
def test_a_picture_can_be_saved(name, kind, tmp_path):
    pytest.importorskip("ipywidgets", reason="needs the notebook extra")
    value, path = load(name), tmp_path / f"stored.{kind.lower()}"
    assert type(value) is getattr(unity_gym.notebook, name)
    assert_holds(public_state(value), expected()["values"][name])
    value.save(path)
    with Image.open(path) as image:
        assert image.format == kind

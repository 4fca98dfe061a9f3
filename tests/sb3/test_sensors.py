"""Sensors that Stable-Baselines3 cannot take as they are: empty ones, and cameras of floats."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stable_baselines3 import PPO

import unity_gym
from tests.connection.protocol.handshake import noise, png
from tests.scripted import asks, floats
from unity_gym.errors import UnityWarning
from unity_gym.sb3 import Trainer, UnityVecEnv

PIXELS = noise(36, 36, 3)
FLOAT_CAMERA = floats(PIXELS / np.float32(255), "camera", dimension_properties=[2, 2, 1])
SMALL = {"n_steps": 4, "batch_size": 4, "n_epochs": 1, "seed": 0}


def trained(with_trainer, policy, **options):
    if not with_trainer:
        env = UnityVecEnv("scene", expected_agents=1, graphics=False, **options)
        return PPO(policy, env, **SMALL).learn(4), env
    trainer = Trainer(env := unity_gym.UnityAsyncEnv("scene", graphics=False, **options))
    model = trainer.add(PPO, policy, **SMALL)
    trainer.learn(4)
    return model, env


def exported_action(model, path):
    """Return the exported model's action, in an env that leaves the sensors as they are."""
    pytest.importorskip("onnxruntime")
    unity_gym.onnx.export(model, path)
    env = unity_gym.UnityEnv("scene", graphics=False)
    env.reset()
    return unity_gym.onnx.OnnxPolicy(path).act(env)


@pytest.mark.parametrize("with_trainer", [False, True])
def test_an_empty_sensor_is_left_out_of_the_dict(scripted, with_trainer, tmp_path):
    sees = [floats([], "a"), png(PIXELS, shape=(3, 36, 36)), floats(np.zeros((0, 3)), "z")]
    scripted(itertools.repeat([asks(0, sees)]))
    model, _ = trained(with_trainer, "MultiInputPolicy")
    assert list(model.observation_space) == ["camera"]
    action, _ = model.predict({"camera": PIXELS}, deterministic=True)
    assert_allclose(exported_action(model, tmp_path / "m.onnx"), action, atol=1e-5)


def test_empty_sensors_are_exported_when_flattened(scripted, tmp_path):
    sees = [floats([], "a"), floats([1, 2], "b"), floats(np.zeros((0, 3)), "z")]
    scripted(itertools.repeat([asks(0, sees)]))
    model, _ = trained(False, "MlpPolicy")
    action, _ = model.predict(np.float32([1, 2]), deterministic=True)
    assert_allclose(exported_action(model, tmp_path / "m.onnx"), action, atol=1e-5)


@pytest.mark.parametrize("with_trainer", [False, True])
@pytest.mark.filterwarnings("error:.*uint8_cameras")
def test_a_float_camera_trains_as_a_png_camera_does(scripted, with_trainer, tmp_path):
    scripted(itertools.repeat([asks(0, [png(PIXELS, shape=(3, 36, 36))])]))
    twin, _ = trained(with_trainer, "CnnPolicy")
    scripted(itertools.repeat([asks(0, [FLOAT_CAMERA])]))
    model, _ = trained(with_trainer, "CnnPolicy", uint8_cameras=True)
    action, _ = model.predict(PIXELS, deterministic=True)
    assert_array_equal(action, twin.predict(PIXELS, deterministic=True)[0])
    assert_allclose(exported_action(model, tmp_path / "m.onnx"), action, atol=1e-5)


@pytest.mark.parametrize("with_trainer", [False, True])
@pytest.mark.filterwarnings("error:.*uint8_cameras")
def test_a_float_camera_is_not_flattened_in_silence(scripted, with_trainer):
    scripted(itertools.repeat([asks(0, [FLOAT_CAMERA, floats([1])])]))
    with pytest.warns(UnityWarning, match="uint8_cameras=True"):
        model, _ = trained(with_trainer, "MultiInputPolicy")
    assert model.observation_space["camera"].dtype == np.float32
    trained(with_trainer, "MultiInputPolicy", uint8_cameras=False)

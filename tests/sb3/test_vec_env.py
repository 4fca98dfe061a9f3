"""The Stable-Baselines3 VecEnv."""

import numpy as np
import pytest
from gymnasium import spaces

pytest.importorskip("stable_baselines3", reason="needs the sb3 extra")

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env

from tests.connection.protocol.handshake import noise, png
from tests.scripted import asks, ends, floats
from unity_gym import UnityEnv
from unity_gym._specs import sensor_keys
from unity_gym.sb3 import UnityVecEnv

BRIEFLY = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "seed": 0}


def camera(name, side):
    return png(noise(side, side, 3), shape=(3, side, side), name=name)


def test_endings_are_reported_as_sb3_and_its_monitor_do(scripted):
    second = [
        ends(0, 5, 2.0),
        ends(1, 6, 4.0, truncated=True),
        asks(0, 7),
        asks(1, 8),
        asks(2, 9, 1),
    ]
    scripted([[asks(0), asks(1), asks(2)], [asks(n, reward=0.5) for n in range(3)], second])
    with UnityVecEnv("scene", expected_agents=3) as env:
        env.reset()
        env.step(np.zeros((3, 1)))
        observations, rewards, dones, infos = env.step(np.zeros((3, 1)))
    assert (observations.ravel().tolist(), rewards.tolist()) == ([7, 8, 9], [2, 4, 1])
    assert dones.tolist() == [True, True, False]
    assert [info["TimeLimit.truncated"] for info in infos] == [False, True, False]
    assert [info["terminal_observation"].item() for info in infos[:2]] == [5, 6]
    assert [(info["episode"]["r"], info["episode"]["l"]) for info in infos[:2]] == [
        (2.5, 2),
        (4.5, 2),
    ]
    assert not {"episode", "terminal_observation"} & infos[2].keys()


def test_a_stored_seed_is_used_by_the_next_reset_only(scripted):
    script = scripted([[asks(0)]] * 3)
    with UnityVecEnv("scene", expected_agents=1) as env:
        env.seed(11)
        env.reset()
        env.reset()
    assert [player.seed for player in script.players[1:]] == [11]


def test_without_images_everything_is_flattened_for_the_mlp_policy(scripted):
    scripted([[asks(0, [camera("grid", 20), floats(np.ones((2, 3)))])]] * 40)
    with UnityVecEnv("scene") as env:
        assert env.observation_space.shape == (20 * 20 * 3 + 6,)
        PPO("MlpPolicy", env, **BRIEFLY).learn(16)


@pytest.mark.filterwarnings("ignore:.*sends the same picture")
def test_cameras_small_grids_vectors_and_buffers_train_together(scripted):
    cameras = [
        camera("front.left", 36),
        camera("values", 40),
        camera("back", 36),
        camera("grid", 35),
    ]
    scripted([[asks(0, [*cameras, floats(np.ones(13)), floats(np.ones((20, 23)), "buffer")])]] * 40)
    with UnityVecEnv("scene", graphics=False) as env:
        assert [box.dtype for box in env.observation_space.values()] == [np.uint8] * 3 + [
            np.float32
        ] * 3
        assert np.array_equal(env.reset()["grid"][0], noise(35, 35, 3) / np.float32(255))
        PPO("MultiInputPolicy", env, **BRIEFLY).learn(16)


def test_no_sensor_name_clashes_with_torch():
    keys = sensor_keys(dir(torch.nn.ModuleDict()))
    assert len(torch.nn.ModuleDict({key: torch.nn.Flatten() for key in keys})) == len(keys)


def test_hybrid_actions_are_one_box_with_a_score_for_each_choice(scripted):
    script = scripted([[asks(0)]] * 40, continuous=3, branches=(2, 3))
    with UnityVecEnv("scene", expected_agents=1) as env:
        assert env.action_space == spaces.Box(-1, 1, (8,), np.float32)
        env.reset()
        env.step(np.float32([[0.5, -0.5, 0.25, -1, 1, 0.2, -0.3, 0.9]]))
        assert script.sent() == [[[0.5, -0.5, 0.25, 1, 2]]]
        PPO("MlpPolicy", env, **BRIEFLY).learn(16)


def test_maskable_ppo_never_sends_a_masked_action(scripted):
    agents = [asks(0, forbidden=(0, 1, 0, 0, 0)), asks(1, forbidden=(0, 0, 0, 1, 0))]
    script = scripted([agents] * 80, continuous=0, branches=(3, 2))
    with UnityVecEnv("scene", expected_agents=2) as env:
        MaskablePPO("MlpPolicy", env, **BRIEFLY).learn(128)
    first, second = np.array(script.sent()).transpose(1, 2, 0)
    assert (set(first[0]), set(second[1])) == ({0, 2}, {1})


@pytest.mark.parametrize("build", ["builtin:balance", "builtin:gridworld"])
def test_sb3s_check_env_passes(build):
    with UnityEnv(build) as env:
        check_env(env)


def test_make_vec_env_works_on_a_scene_with_one_agent():
    env = make_vec_env("unity_gym:Unity-v0", 2, env_kwargs={"build": "builtin:balance"})
    assert env.reset().shape == (2, 6)
    env.close()


@pytest.mark.parametrize(("processes", "rows"), [(1, 12), (2, 24)])
def test_every_agent_of_every_process_is_a_row(processes, rows):
    with UnityVecEnv("builtin:balance", processes, num_areas=12) as env:
        assert env.reset().shape == (rows, 6)

"""Stable-Baselines3's own policies and callbacks mean here what they mean there."""

import numpy as np
import pytest
import torch
from sb3_contrib import QRDQN, RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback

from tests.scripted import asks, floats
from unity_gym import UnityAsyncEnv, sb3
from unity_gym.errors import UnityWarning

ONLY_THE_SECOND = [[asks(n, n, 1, forbidden=(1, 0, 1, 1)) for n in range(20)]] * 50


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize(
    ("algorithm", "continuous"),
    [(PPO, 0), (RecurrentPPO, 0), (DQN, 0), (QRDQN, 0), (PPO, 1), (SAC, 1)],
)
def test_a_trainers_policy_obeys_masks(scripted, algorithm, continuous, deterministic):
    script = scripted(ONLY_THE_SECOND, continuous=continuous, branches=(4,))
    with UnityAsyncEnv("scene") as env:
        trainer = sb3.Trainer(env)
        trainer.add(
            algorithm, "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy", seed=0
        )
        env.async_reset()
        env.send({"Agent": trainer.policy(deterministic=deterministic)(env.recv()["Agent"])})
        env.recv()
        assert [action[-1] for action in script.sent()[-1]] == [1] * 20


def test_a_masked_action_is_sent_as_given_with_one_warning(scripted, recwarn):
    script = scripted(ONLY_THE_SECOND, continuous=0, branches=(4,))
    with sb3.UnityVecEnv("scene") as env:
        env.reset()
        env.step(np.ones(20, int))
        assert not recwarn
        for _ in range(2):
            env.step(np.zeros(20, int))
        assert script.sent()[-1] == [[0]] * 20
    assert ["MaskablePPO" in str(each.message) for each in recwarn] == [True]


class Doubles(BaseCallback):
    def _on_step(self):
        self.locals["rewards"] *= 2
        return True


def test_a_callback_may_edit_the_rewards(scripted):
    scripted(ONLY_THE_SECOND)
    for algorithm, arguments in [(PPO, {"n_steps": 8, "batch_size": 8, "gamma": 0}), (SAC, {})]:
        with UnityAsyncEnv("scene") as env:
            trainer = sb3.Trainer(env)
            model = trainer.add(algorithm, "MlpPolicy", **arguments)
            trainer.learn(8, callback=Doubles())
        buffer = getattr(model, "rollout_buffer", None) or model.replay_buffer
        assert buffer.rewards[:8].ravel().tolist() == [2] * 8


def test_unitys_policy_has_a_cnn_for_a_small_camera(scripted):
    scripted([[asks(0, [floats(np.zeros((3, 24, 24)), "camera"), floats([1])])]] * 9)
    with UnityAsyncEnv("scene") as env:
        model = sb3.Trainer(env).add(PPO, "UnityPolicy")
    assert any(isinstance(each, torch.nn.Conv2d) for each in model.policy.modules())


def test_a_layer_that_unity_cannot_run_is_named_before_training(scripted):
    pytest.importorskip("onnx", reason="needs the onnx extra")
    scripted(ONLY_THE_SECOND)
    with UnityAsyncEnv("scene") as env:
        sb3.Trainer(env).add(PPO, "MlpPolicy", policy_kwargs={"activation_fn": torch.nn.GELU})
        with pytest.warns(UnityWarning, match="not used in Unity.*Mish"):
            sb3.Trainer(env).add(PPO, "MlpPolicy", policy_kwargs={"activation_fn": torch.nn.Mish})

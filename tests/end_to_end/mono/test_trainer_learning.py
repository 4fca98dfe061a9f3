"""A trainer's models learn on the runtime, on scenes that do not move in step."""

from collections import Counter
from statistics import fmean

import numpy as np
import pytest

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO, SAC

from tests.sb3.training import log_of
from unity_gym import UnityAsyncEnv, onnx
from unity_gym.sb3 import Trainer

QUICK_PPO = {"n_steps": 512, "batch_size": 128, "learning_rate": 3e-3, "n_epochs": 5, "seed": 0}
QUICK_SAC = {
    "train_freq": 4,
    "batch_size": 128,
    "learning_rate": 3e-3,
    "tau": 0.02,
    "gamma": 0.9,
    "ent_coef": "auto_0.1",
    "buffer_size": 20_000,
    "policy_kwargs": {"net_arch": [64, 64]},
    "seed": 0,
}


def train_to_pass(goal, measure, trainer, steps):
    """Train until `measure()` passes `goal`, and fail if that takes more than `steps`."""
    for done in range(512, steps, 512):
        trainer.learn(512)
        if (reached := measure()) > goal:
            print(f"{reached:.3f} after {done} steps")
            return
    pytest.fail(f"only {reached:.3f} after {done} steps, and the goal is {goal}")


def mean_return(model):
    """That of the last 100 episodes of training, with their exploration."""
    returns = [episode["r"] for episode in model.ep_info_buffer]
    return fmean(returns) if len(returns) == 100 else -np.inf


@pytest.mark.parametrize(
    ("algorithm", "settings", "steps"),
    [(PPO, QUICK_PPO, 40_000), (SAC, QUICK_SAC, 20_000)],
    ids=["PPO", "SAC"],
)
def test_agents_that_decide_at_offsets_reach_their_targets(real_player, algorithm, settings, steps):
    """Random play earns -0.57, and the best 1.89."""
    with UnityAsyncEnv(real_player("learn_reach_offsets"), seed=0) as env:
        trainer = Trainer(env)
        model = trainer.add(algorithm, "MlpPolicy", **settings)
        train_to_pass(1.7, lambda: mean_return(model), trainer, steps)


def test_both_behaviors_of_agents_that_change_between_them_learn_in_one_run(real_player):
    """A random decision earns 1/3. One that is right for either behavior earns 0 for the other."""

    def lower_reward_per_decision():
        episodes = [model.ep_info_buffer for model in trainer.models.values()]
        return min(sum(e["r"] for e in own) / sum(e["l"] for e in own) for own in episodes)

    with UnityAsyncEnv(real_player("learn_two_walls"), seed=0) as env:
        trainer = Trainer(env)
        for behavior in ("SmallWall", "BigWall"):
            trainer.add(PPO, "MlpPolicy", behavior=behavior, **QUICK_PPO)
        train_to_pass(0.95, lower_reward_per_decision, trainer, 15_000)


def test_a_member_learns_to_fall_so_that_its_group_wins(real_player):
    """Random play wins a fifth of the games. Falling only costs the one who does it."""
    with UnityAsyncEnv(real_player("learn_to_fall"), seed=0) as env:
        trainer = Trainer(env)
        log = log_of(trainer.add(PPO, "MlpPolicy", **QUICK_PPO))
        train_to_pass(0.95, lambda: log[-1]["Won"], trainer, 20_000)
    assert log[0]["Won"] < 0.5


def test_memory_masks_and_hybrid_actions_are_learnt_at_once_and_exported(real_player, tmp_path):
    """The best return is 1, and 0.5 without memory. A masked action costs 100."""
    with UnityAsyncEnv(real_player("learn_recall"), seed=0) as env:
        trainer = Trainer(env)
        sizes = {"net_arch": [32], "lstm_hidden_size": 16, "activation_fn": torch.nn.ReLU}
        settings = QUICK_PPO | {"learning_rate": 1e-2, "policy_kwargs": sizes}
        model = trainer.add(RecurrentPPO, "UnityPolicy", **settings)
        train_to_pass(0.85, lambda: mean_return(model), trainer, 40_000)

    pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    onnx.export(model, tmp_path / "recall.onnx")
    policy, states, returns, totals = onnx.OnnxPolicy(tmp_path / "recall.onnx"), {}, [], Counter()
    with UnityAsyncEnv(real_player("learn_recall"), num_processes=2, seed=1) as env:
        env.async_reset()
        while len(returns) < 200:
            batch = env.recv()["Recall"]
            for slot, reward in zip(batch.ended.slots, batch.ended.rewards, strict=True):
                returns.append(totals.pop(slot) + reward)
                del states[slot]
            actions = policy(batch)
            for row, slot in enumerate(batch.slots):
                totals[slot] += batch.rewards[row]
                seen = {"observation": batch.observations[row], "action_mask": batch.masks[row]}
                predicted, states[slot] = model.predict(seen, states.get(slot), deterministic=True)
                assert actions["continuous"][row] == pytest.approx(predicted[:1], abs=1e-5)
                assert actions["discrete"][row] == predicted[1:].argmax()
            env.send({"Recall": actions})
    print(f"mean return {fmean(returns):.3f} by OnnxPolicy")
    assert fmean(returns) > 0.85

"""With `threaded`, the players lag exactly one update behind, whatever the timing."""

import time
from pathlib import Path

import numpy as np
import pytest
import torch

import unity_gym
from tests.train import everything
from tests.train.games import cue_game
from tests.train.runs import RETURN, RUN, SMALL, episodes, state, weights
from unity_gym._learning.actor_policy import ActorPolicy
from unity_gym._learning.adam import Adam
from unity_gym._learning.algorithms.ppo_loss import ppo_loss
from unity_gym._learning.networks.attention import SelfAttention
from unity_gym._train.config.config_file import read_config


def test_the_lag_is_one_update(scripted):
    scripted(episodes())
    numbers = SMALL["hyperparameters"] | {"learning_rate_schedule": "constant"}
    settings = SMALL | {"hyperparameters": numbers, "checkpoint_interval": 64, "threaded": True}
    unity_gym.train("scene", {"default_settings": settings}, steps=192, seed=0)
    unity_gym.train("scene", {"default_settings": settings}, steps=1, seed=0, run_id="first")
    played_with = [weights(RUN / f"Agent/Agent-{steps}.ckpt") for steps in (64, 128)]
    assert weights("results/first/trainer.ckpt") == played_with[0] != played_with[1]
    minibatches = {int(steps) for _, _, steps in state()["optimizer"].values()}
    assert minibatches == {3 * 3 * 2}  # all three rollouts, in three epochs of two


def test_the_players_get_weights_with_the_normalizer_that_those_learnt_with(scripted, monkeypatch):
    def noting(policy, decisions):
        counts.append(int(policy.state()["normalizer.moments.0.count"][0]) - 1)
        return act(policy, decisions)

    counts, act = [], ActorPolicy.act
    monkeypatch.setattr(ActorPolicy, "act", noting)
    cue_game(scripted, agents=32)
    settings = SMALL | {"threaded": True, "network_settings": {"normalize": True}}
    unity_gym.train("scene", {"default_settings": settings}, steps=320, seed=0)
    assert counts == [0, 32, 64, 96, 64, 64, 128, 128, 192, 192]  # two ticks fill a buffer


def test_the_clip_is_around_the_policy_that_an_update_starts_from():
    played, proximal = torch.full((4, 1), 0.2), torch.full((4, 1), 0.4)
    now = torch.tensor([[0.47], [0.49], [0.33], [0.31]], requires_grad=True)
    loss = ppo_loss(
        log_probs=now.log(),
        old_log_probs=played.log(),
        proximal_log_probs=proximal.log(),
        advantages=torch.tensor([1.0, 1, -1, -1]),
        epsilon=0.2,
        beta=0,
        **dict.fromkeys(["values", "returns", "entropy"], torch.zeros(4)),
    )
    (slopes,) = torch.autograd.grad(loss.total, now)
    assert slopes.flatten().tolist() == pytest.approx([-1 / 0.2 / 4, 0, 1 / 0.2 / 4, 0])


@pytest.mark.parametrize("trainer", ["ppo", "poca"])
def test_only_later_updates_start_from_another_policy_than_played(scripted, monkeypatch, trainer):
    def noting(**terms):
        real, proximal = terms["real"], terms["proximal_log_probs"]
        now, played = (terms[name] - proximal for name in ("log_probs", "old_log_probs"))
        gaps.append([gap[real].abs().max().item() for gap in (now, played)])
        return ppo_loss(**terms)

    gaps = []
    monkeypatch.setattr(f"unity_gym._learning.algorithms.{trainer}.ppo_loss", noting)
    scripted(everything.game, continuous=1, branches=(3, 2))
    memory = {"memory_size": 4, "sequence_length": 3}
    settings = {
        "trainer_type": trainer,
        "threaded": True,
        "hyperparameters": {"buffer_size": 48, "batch_size": 48, "num_epoch": 1},
        "network_settings": {"hidden_units": 8, "vis_encode_type": "match3", "memory": memory},
    }
    unity_gym.train("scene", {"default_settings": settings}, steps=100, seed=0)
    assert (np.array(gaps) > 1e-5).tolist() == [[False, False], [False, True]]


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "poca", "sac"])
def test_a_seed_repeats_whatever_else_happens_during_an_update(scripted, monkeypatch, trainer):
    def slowly(optimizer, *arguments):
        time.sleep(0.01)
        torch.rand(1)  # as a callback does, or another behavior's update
        minimize(optimizer, *arguments)

    scripted(everything.game, continuous=1, branches=(3, 2))
    config = {"default_settings": everything.config(trainer) | {"threaded": True}}
    unity_gym.train("scene", config, steps=128, seed=0, run_id="a")
    minimize = Adam.minimize
    monkeypatch.setattr(Adam, "minimize", slowly)
    unity_gym.train("scene", config, steps=128, seed=0, run_id="b")
    first, second = (Path("results", name, "trainer.ckpt").read_bytes() for name in "ab")
    assert first == second
    counts = state("results/a/trainer.ckpt")["weights"].items()
    assert {int(count[0]) for name, count in counts if name.endswith(".count")} == {129}


@pytest.mark.slow
def test_an_update_leaves_torchs_choice_of_attention_to_other_threads(scripted, monkeypatch):
    def noting(attention, *arguments):
        is_fused.add(torch.backends.cuda.flash_sdp_enabled())  # the CPU's switch too
        return forward(attention, *arguments)

    is_fused, forward = set(), SelfAttention.forward
    monkeypatch.setattr(SelfAttention, "forward", noting)
    scripted(everything.game, continuous=1, branches=(3, 2))
    unity_gym.train("scene", {"default_settings": everything.config("ppo")}, steps=48, seed=0)
    assert state()["signals"]["gail"]["weights"]["updates"] > 0
    assert is_fused == {True}


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "poca", "sac"])
def test_it_learns(scripted, trainer):
    cue_game(scripted)
    numbers = {"learning_rate": 3e-3, "batch_size": 64}
    numbers |= (
        {"steps_per_update": 16, "init_entcoef": 0.05} if trainer == "sac" else {"buffer_size": 256}
    )
    settings = SMALL | {"trainer_type": trainer, "hyperparameters": numbers, "summary_freq": 500}
    run = unity_gym.train(
        "scene", {"default_settings": settings | {"threaded": True}}, steps=6000, seed=0
    )
    assert run.history(RETURN)[1][-1] > 0.9


@pytest.mark.parametrize(("cores", "players", "is_chosen"), [(4, 2, True), (4, 3, False)])
def test_it_is_chosen_if_two_cores_are_spare(scripted, monkeypatch, cores, players, is_chosen):
    scripted(episodes())
    monkeypatch.setattr("os.cpu_count", lambda: cores)
    unity_gym.train("scene", steps=1, num_processes=players)
    assert read_config(RUN / "configuration.yaml")[0].behaviors["Agent"].threaded == is_chosen

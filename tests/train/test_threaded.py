"""With `threaded`, the players lag exactly one update behind, whatever the timing."""

import time
from pathlib import Path

import pytest

import unity_gym
from tests.train.games import cue_game
from tests.train.runs import RETURN, RUN, SMALL, episodes, state, weights
from unity_gym._learning.algorithms.on_policy import OnPolicyLearner
from unity_gym._train.config.config_file import read_config

EVERYTHING = {
    "network_settings": {
        "hidden_units": 8,
        "normalize": True,
        "memory": {"memory_size": 4, "sequence_length": 4},
    },
    "reward_signals": {"extrinsic": {}, "curiosity": {"network_settings": {"normalize": True}}},
}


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


@pytest.mark.parametrize("trainer", ["ppo", "poca"])
def test_a_seed_repeats_however_long_an_update_takes(scripted, monkeypatch, trainer):
    def slowly(learner, trajectories):
        time.sleep(0.1)
        update(learner, trajectories)

    config = {"default_settings": SMALL | EVERYTHING | {"threaded": True, "trainer_type": trainer}}
    cue_game(scripted, agents=4)
    unity_gym.train("scene", config, steps=256, seed=0, run_id="a")
    update = OnPolicyLearner._update
    monkeypatch.setattr(OnPolicyLearner, "_update", slowly)
    unity_gym.train("scene", config, steps=256, seed=0, run_id="b")
    first, second = (Path("results", name, "trainer.ckpt").read_bytes() for name in "ab")
    assert first == second
    assert state("results/a/trainer.ckpt")["weights"]["actor.normalizer.moments.0.count"][0] == 257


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

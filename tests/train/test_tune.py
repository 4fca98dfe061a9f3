"""`unity-gym tune`."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

import unity_gym
from tests.cli.commands import reported
from tests.train.games import cue_game
from tests.train.runs import RETURN, config_file, files

pytest.importorskip("optuna", reason="needs the tune extra")


def tune(*words, code=0):
    exit_code, data = reported("tune", *words)
    assert exit_code == code, data
    return data


@pytest.mark.slow
def test_ten_trials_mend_a_learning_rate_that_is_far_too_low(scripted):
    cue_game(scripted)
    numbers = {"learning_rate": 3e-6, "buffer_size": 256, "batch_size": 64}
    settings = {"hyperparameters": numbers, "max_steps": 3000, "summary_freq": 500}
    config = config_file(behaviors={"Agent": settings | {"network_settings": {"hidden_units": 32}}})
    data = tune("scene", "--config", config, "--trials", 10, "--seed", 0, "--run-id", "study")
    assert (data["best"], len(data["trials"])) == (str(Path("results/study/best.yaml")), 10)
    assert next(x["score"] for x in data["trials"] if x["number"] == 0) < 0.65
    assert "pruned" in {each["state"] for each in data["trials"]}
    assert unity_gym.train("scene", data["best"], seed=1).history(RETURN)[1][-1] > 0.9


@pytest.mark.slow
def test_a_study_goes_on_after_a_kill():
    words = ["builtin:balance", "--steps", "600", "--trials", "3", "--set", "trainer_type=sac"]
    process = subprocess.Popen([sys.executable, "-m", "unity_gym", "tune", *words])
    while not Path("results/balance-tune/trial-1/progress.csv").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    before = files("results/balance-tune/trial-0")
    states = {each["number"]: each["state"] for each in tune(*words)["trials"]}
    assert states == {0: "complete", 1: "fail", 2: "complete", 3: "complete"}
    assert files("results/balance-tune/trial-0") == before
    assert "other --steps" in tune(*words, "--steps", 700, code=2)["error"]["message"]


def test_what_cannot_be_tuned_is_refused_at_once():
    config = config_file(default_settings={"self_play": {}})
    assert "compare" in tune("scene", "--config", config, "--trials", 1, code=2)["error"]["message"]
    assert "--trials" in tune("scene", code=2)["error"]["message"]
    assert not Path("results").exists()


def test_without_a_file_the_keys_of_set_describe_the_trials(scripted):
    cue_game(scripted)
    self_play = tune("scene", "--set", "self_play.window=5", "--trials", 1, "--steps", 50, code=2)
    assert "compare" in self_play["error"]["message"]
    tune("scene", "--set", "max_steps=300", "--trials", 1)
    steps, _ = unity_gym.Run("results/scene-tune/trial-0").history("Is Training")
    assert steps.tolist() == list(range(30, 301, 30))

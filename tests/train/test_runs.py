"""What a run of `unity-gym train` does with its settings, and what it leaves behind."""

import itertools
import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.cli.commands import invoke
from tests.scripted import asks, ends
from tests.train.runs import (
    RUN,
    SMALL,
    config_file,
    episodes,
    files,
    refusal,
    scalars,
    small,
    started,
    state,
    status_of,
    train,
    weights,
)
from unity_gym._learning.algorithms.replay_buffer import Step
from unity_gym._results.run_folder import RunFolder
from unity_gym._train.config.config_file import read_config
from unity_gym.onnx import OnnxPolicy

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def test_results_have_unitys_layout_and_tags(scripted):
    scripted(episodes())
    report = train(*small("--steps", 300, checkpoint_interval=64, keep_checkpoints=2))

    assert report["behaviors"]["Agent"] == {
        **{"steps": 300, "return": 3, "elo": None, "model": str(RUN / "Agent.onnx")}
    }
    models = sorted(file.name for file in RUN.rglob("*.onnx"))
    assert models == ["Agent-256.onnx", "Agent-300.onnx", "Agent-best.onnx", "Agent.onnx"]
    assert (RUN / "Agent.onnx").read_bytes() == (RUN / "Agent/Agent-300.onnx").read_bytes()
    events = scalars(RUN / "Agent")
    assert events["Environment/Cumulative Reward"] == dict.fromkeys([64, 128, 192, 256, 300], 3)
    assert set(events["Environment/Episode Length"].values()) == {2}
    assert events["Policy/Entropy"][64] > 0
    left = 1 - 256 / 300
    at_last_update = [events[f"Policy/{tag}"][256] for tag in ("Learning Rate", "Epsilon", "Beta")]
    first, last = np.array([3e-4, 0.2, 5e-3]), np.array([1e-10, 0.1, 1e-5])
    assert at_last_update == pytest.approx(last + (first - last) * left)


def test_the_best_checkpoint_is_kept(scripted):
    def scene():
        yield [asks(0)]
        for step in itertools.count():
            yield [ends(0, reward=-abs(step - 80)), asks(0)]

    scripted(scene)
    train(*small("--steps", 512, checkpoint_interval=128, keep_checkpoints=1))
    assert status_of(RUN)["Agent"]["best"]["steps"] == 128
    assert not (RUN / "Agent/Agent-128.onnx").exists()
    assert (RUN / "Agent/Agent-best.onnx").read_bytes() != (RUN / "Agent.onnx").read_bytes()


def test_a_run_is_resumed_with_its_own_settings_and_is_never_replaced_without_force(scripted):
    scripted(episodes())
    numbers = {"batch_size": 8, "steps_per_update": 20}
    signals = {"extrinsic": {"strength": 4}}
    sac = {"trainer_type": "sac", "hyperparameters": numbers, "reward_signals": signals}
    train(*small("--steps", 100, network_settings={"normalize": True}, **sac))
    before = files(RUN)

    assert "--resume to continue" in refusal("scene")
    assert "Pass only one" in refusal("scene", "--resume", "--force")
    assert "no run to resume" in refusal("scene", "--resume", "--run-id", "other")
    assert train("scene", "--resume")["behaviors"]["Agent"]["steps"] == 100
    assert files(RUN) == before

    train("scene", "--resume", "--steps", 150)
    resumed = state()
    assert resumed["steps"] == 150
    assert sorted(Step(*resumed["replay"]["steps"]).rewards.tolist()) == [1] * 75 + [2] * 75
    assert resumed["weights"]["actor.normalizer.moments.0.count"].tolist() == [151]

    (RUN / "notes.txt").write_text("mine")
    train(*small("--steps", 64, "--force"))
    assert sorted(file.name for file in (RUN / "Agent").glob("*[0-9].onnx")) == ["Agent-64.onnx"]
    assert (RUN / "notes.txt").exists()


def test_changed_sensors_are_named_and_a_start_that_fails_replaces_nothing(scripted):
    scripted(episodes())
    train(*small("--steps", 64))
    before = files(RUN)

    scripted(episodes(), continuous=2)
    message = refusal("scene", "--resume", "--steps", 99)
    assert "sensors or actions have changed" in message
    assert "the same --sensor flags" in message
    scripted(episodes(sees=[]))
    assert "no sensor" in train(*small("--force"), code=1)["error"]["message"]
    assert files(RUN) == before

    scripted(episodes(), branches=(2,))
    assert "will learn nothing" in train(*small("--force", "--steps", 10))["notes"][0]


@pytest.mark.parametrize("name", ["run_logs/training_status.json", "Agent/checkpoint.pt", "a.txt"])
def test_a_folder_that_another_program_wrote_is_never_touched(scripted, name):
    scripted(episodes())
    (RUN / name).parent.mkdir(parents=True)
    (RUN / name).write_text("theirs")
    assert "never change" in refusal("scene", "--force")
    for words in (["--resume"], ["--run-id", "new", "--initialize-from", "scene"]):
        refusal("scene", *words)
    assert files(RUN) == {RUN / name: b"theirs"}


def test_a_folder_of_a_newer_format_is_refused():
    RUN.mkdir(parents=True)
    (RUN / "unity_gym_run.json").write_text('{"format": 3, "behaviors": {}}')
    assert "newer unity_gym" in refusal("scene", "--force")


def test_a_run_starts_from_anothers_weights(scripted):
    scripted(episodes())
    train(*small("--steps", 192, checkpoint_interval=64))
    train(*small("--steps", 1, "--run-id", "whole", "--initialize-from", "scene"))
    train(*small("--steps", 1, "--run-id", "early", init_path="scene/Agent/Agent-64.ckpt"))

    whole, early = (weights(f"results/{name}/trainer.ckpt") for name in ("whole", "early"))
    assert whole == weights() != early == weights(RUN / "Agent/Agent-64.ckpt")
    assert status_of("results/whole")["Agent"]["steps"] == 1


def test_a_behavior_that_appears_late_learns_too_and_its_name_stays_a_name(scripted):
    def scene():
        for _ in range(100):
            yield [asks(0)]
        while True:
            yield [asks(0), asks(1, key="../Late: one?team=0")]

    scripted(scene)
    report = train(*small("--steps", 128))
    assert report["behaviors"]["../Late: one"]["steps"] == 128
    assert sorted(file.name for file in RUN.glob("*.onnx")) == ["Agent.onnx", "_._Late_ one.onnx"]


def test_a_misspelt_behavior_names_the_right_one(scripted):
    scripted(episodes())
    behaviors = {"agnet": SMALL}
    message = refusal("scene", "--config", config_file(behaviors=behaviors))
    assert "behaviors.Agent: " in message
    assert "has settings only for ['agnet']" in message

    config = config_file(
        behaviors=behaviors, default_settings=SMALL, torch_settings={"device": "cuda"}
    )
    notes = train("scene", "--config", config, "--steps", 64)["notes"]
    assert "Did you mean 'Agent'?" in notes[-1]
    assert torch.cuda.is_available() or "no device 'cuda'" in notes[0]


def test_a_player_that_dies_for_good_leaves_a_model(scripted):
    scripted([[asks(0)]] * 101 + [ConnectionError()])
    config = config_file(default_settings=SMALL, env_settings={"max_lifetime_restarts": 0})
    report = train("scene", "--config", config, code=1)
    assert (report["behaviors"]["Agent"]["steps"], report["complete"]) == (100, False)
    OnnxPolicy(RUN / "Agent.onnx")


@pytest.mark.parametrize("steps", [192, 1000], ids=["at its end", "before"])
def test_a_run_that_diverges_keeps_its_last_good_checkpoint(scripted, steps):
    scripted(episodes())
    train(*small("--steps", 100, checkpoint_interval=100))
    before = files(RUN / "Agent"), (RUN / "trainer.ckpt").read_bytes()
    words = "--resume", "--steps", steps, "--set", "hyperparameters.learning_rate=1e30"
    assert "diverged" in refusal("scene", *words)
    assert before[0].items() <= files(RUN / "Agent").items()
    assert before[1] == (RUN / "trainer.ckpt").read_bytes()
    assert status_of(RUN)["Agent"]["steps"] == 100


def test_a_seed_repeats_a_run_and_memory_is_trained():
    config = config_file(
        default_settings=SMALL | {"network_settings": {"memory": {"memory_size": 8}}}
    )
    for name in "ab":
        train("builtin:balance", "--config", config, "--steps", 128, "--seed", 0, "--run-id", name)
    first, second = (Path("results", name, "Balance.onnx").read_bytes() for name in "ab")
    assert first == second
    assert b"recurrent_in" in first
    assert "Balance/FinalDistance" in scalars("results/a/Balance")
    assert Path("results/a/run_logs/Player-0.log").exists()


@needs_signals
@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exports_first(number):
    config = config_file(default_settings=SMALL | {"checkpoint_interval": 100})
    process = started("results/balance", 100, "builtin:balance", "--config", config)
    assert "A run is training in" in refusal("builtin:balance", "--resume")
    os.kill(process.pid, number)
    report = json.loads(process.communicate()[0])

    steps = report["behaviors"]["Balance"]["steps"]
    assert process.returncode == 128 + number
    assert state("results/balance/trainer.ckpt", "Balance")["steps"] == steps
    latest = Path(f"results/balance/Balance/Balance-{steps}.onnx")
    assert latest.read_bytes() == Path("results/balance/Balance.onnx").read_bytes()


def test_the_rollout_is_longer_for_more_agents(scripted):
    for agents, rollout in [(1, 2048), (100, 6400)]:
        scripted([[asks(n) for n in range(agents)], KeyboardInterrupt(), []])
        train("scene", "--run-id", agents, code=130)
        stored = read_config(Path(f"results/{agents}/configuration.yaml"))[0].behaviors["Agent"]
        assert stored.hyperparameters.buffer_size == rollout


def test_models_are_not_replaced_when_only_the_big_checkpoint_was_deleted(scripted):
    scripted(episodes())
    train(*small("--steps", 64))
    (RUN / "trainer.ckpt").unlink()
    before = files(RUN)
    for words in ([], ["--resume"]):
        assert "without its trainer.ckpt" in refusal(*small("--steps", 1, *words))
    assert files(RUN) == before
    train(*small("--steps", 1, "--force"))


@pytest.mark.parametrize("name", ["..", ".", "new/../.."])
def test_a_run_id_cannot_be_a_folder_above_the_run(name):
    assert "cannot name a run" in refusal("scene", "--run-id", name)
    assert not files(".")


def test_init_path_wins_over_the_flag_and_a_run_id_can_have_folders(scripted):
    scripted(episodes())
    for name in ("tries/1", "tries/2"):
        train(*small("--steps", 1, "--run-id", name))
    flags = "--run-id", "tries/3", "--initialize-from", "tries/2"
    config = config_file(behaviors={"Agent": SMALL | {"init_path": "tries/1"}})
    train("scene", "--config", config, "--steps", 1, *flags)
    first, second, third = (weights(f"results/tries/{n}/trainer.ckpt") for n in "123")
    assert third == first != second


def test_a_resumed_game_starts_in_its_lesson_with_the_behaviors_of_that_lesson(scripted):
    def scene():
        replies, is_hard = [script.players[-1].greeting], False
        while True:
            sent = [payload for _, payload in replies[-1].messages if b"level" in payload]
            is_hard = sent[-1].endswith(np.float32(7).tobytes()) if sent else is_hard
            replies = [(yield [asks(0), asks(1, key="Boss?team=0")][: 1 + is_hard])]

    criteria = {"behavior": "Agent", "measure": "progress", "threshold": 0.5}
    lessons = [{"value": 1, "completion_criteria": criteria}, {"value": 7}]
    config = config_file(
        default_settings=SMALL, environment_parameters={"level": {"curriculum": lessons}}
    )
    script = scripted(scene)
    train("scene", "--config", config, "--steps", 20)
    assert train("scene", "--resume", "--steps", 30)["behaviors"]["Boss"]["steps"] == 30


def test_a_run_of_one_behavior_is_resumed_without_that_flag(scripted):
    scripted([[asks(0), asks(1, key="Other?team=0")]] * 20)
    train(*small("--steps", 5, "--behavior", "Other"))
    assert list(train("scene", "--resume", "--steps", 9)["behaviors"]) == ["Other"]


def test_the_advice_to_resume_leaves_out_the_flags_that_start_a_run(scripted):
    scripted([[asks(0)]] * 70 + [ConnectionError()])
    config = config_file(default_settings=SMALL, env_settings={"max_lifetime_restarts": 0})
    for words, how in [([], "--resume."), (["--force"], "--resume in place of --force.")]:
        assert how in " ".join(invoke("train", "scene", "--config", config, *words).stdout.split())


def test_settings_that_the_editor_cannot_obey_are_reported(scripted):
    scripted(episodes())
    config = config_file(default_settings=SMALL, env_settings={"num_envs": 4, "env_args": ["a"]})
    (note,) = train("editor", "--config", config, "--steps", 64)["notes"]
    assert note.startswith("num_envs, env_args: not used with the Editor")


def test_a_kill_before_a_late_behaviors_first_checkpoint_loses_nothing(scripted):
    scripted(episodes())
    train(*small("--steps", 5))
    RunFolder(RUN).add_behaviors(["Late"])  # which is written down before the checkpoint is
    scripted([[asks(0), asks(1, key="Late?team=0")]] * 20)
    behaviors = train("scene", "--resume", "--steps", 9)["behaviors"]
    assert (behaviors["Agent"]["steps"], behaviors["Late"]["steps"]) == (9, 9)

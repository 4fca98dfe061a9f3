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
from stable_baselines3 import PPO
from unity_gym._train.models import plan_for

from tests.cli.commands import invoke
from tests.scripted import asks, ends
from tests.train.runs import SMALL, config_file, refusal, scalars, started, status_of, train
from unity_gym._results.run_folder import RunFolder
from unity_gym._train.config.config_file import read_config
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym.onnx import OnnxPolicy

RUN = Path("results/scene")
needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def episodes(key="Agent?team=0", sees=0.0):
    """Ticks of one agent whose episodes have two steps, and a return of 3."""
    first = asks(0, sees, key=key)
    later = [asks(0, sees, 1, key=key)], [ends(0, sees, 2, key=key), first]
    return lambda: (tick for tick in itertools.chain([[first]], itertools.cycle(later)))


def small(*words, **settings):
    return "scene", "--config", config_file(default_settings=SMALL | settings), *words


def files(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def state(path=RUN / "trainer.ckpt", behavior="Agent"):
    return torch.load(path)["models"][behavior]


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


def test_advantages_are_normalized_once_over_the_rollout(scripted, monkeypatch):
    updates = []
    monkeypatch.setattr(PPO, "train", lambda model: updates.append(model))
    scripted(episodes())
    train(*small("--steps", 64))

    (model,) = updates
    buffer = model.rollout_buffer
    raw = buffer.returns - buffer.values
    assert abs(raw.mean()) > 0.5
    assert buffer.advantages == pytest.approx((raw - raw.mean()) / raw.std(), abs=1e-4)
    assert not model.normalize_advantage
    assert not model.policy.ortho_init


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


def test_numbers_have_unitys_meaning():
    memory = {"network_settings": {"memory": {"memory_size": 32}, "hidden_units": 9}}
    numbers = {"buffer_size": 100, "batch_size": 30, "learning_rate_schedule": "constant"}
    plan = plan_for(BehaviorSettings.model_validate(memory | {"hyperparameters": numbers}))
    network = plan.arguments["policy_kwargs"]
    assert (plan.algorithm.__name__, plan.arguments["n_steps"]) == ("RecurrentPPO", 90)
    assert (network["lstm_hidden_size"], network["net_arch"]) == (16, [9, 9])
    assert (plan.arguments["clip_range"](0), plan.beta(0)) == (0.2, 5e-3)

    poca = plan_for(BehaviorSettings(trainer_type="poca"))
    assert poca.arguments["learning_rate"](0) == pytest.approx(1e-10)

    sac = {"trainer_type": "sac", "hyperparameters": {"steps_per_update": 2.5}}
    arguments = plan_for(BehaviorSettings.model_validate(sac)).arguments
    assert (arguments["train_freq"], arguments["gradient_steps"]) == (5, 2)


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
    assert resumed["counters"]["num_timesteps"] == 150
    assert sorted(resumed["replay"]["rewards "].ravel().tolist()) == [4] * 75 + [8] * 75
    assert max(own["count"] for own in resumed["normalizer"].values()) == pytest.approx(150, 1e-3)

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
    scripted(episodes(), branches=(2,))
    sac = {"trainer_type": "sac", "hyperparameters": {}}
    assert "SAC takes no discrete actions" in refusal(*small("--force", **sac))
    scripted(episodes(sees=[]))
    assert "no sensor" in train(*small("--force"), code=1)["error"]["message"]
    assert files(RUN) == before

    scripted(episodes(), branches=(2,))
    report = train(*small("--force", "--ignore-unsupported", "--steps", 10, **sac))
    assert "PPO is used" in report["notes"][0]
    assert "will learn nothing" in report["notes"][1]


@pytest.mark.parametrize("name", ["run_logs/training_status.json", "Agent/checkpoint.pt", "a.txt"])
def test_a_folder_that_another_program_wrote_is_never_touched(name):
    (RUN / name).parent.mkdir(parents=True)
    (RUN / name).write_text("theirs")
    for words in (["--force"], ["--resume"], ["--run-id", "new", "--initialize-from", "scene"]):
        assert "never change" in refusal("scene", *words)
    assert files("results") == {RUN / name: b"theirs"}


def test_a_folder_of_a_newer_format_is_refused():
    RUN.mkdir(parents=True)
    (RUN / "unity_gym_run.json").write_text('{"format": 2, "behaviors": {}}')
    assert "newer unity_gym" in refusal("scene", "--force")


def test_a_run_starts_from_anothers_weights(scripted):
    scripted(episodes())
    train(*small("--steps", 128, checkpoint_interval=64))
    train(*small("--steps", 1, "--run-id", "whole", "--initialize-from", "scene"))
    train(*small("--steps", 1, "--run-id", "early", init_path="scene/Agent/Agent-64.ckpt"))

    def weights(path):
        return state(Path("results", path))["parameters"]["policy"]["action_net.weight"]

    assert weights("whole/trainer.ckpt").equal(weights("scene/trainer.ckpt"))
    assert weights("early/trainer.ckpt").equal(weights("scene/Agent/Agent-64.ckpt"))
    assert not weights("early/trainer.ckpt").equal(weights("whole/trainer.ckpt"))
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


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("steps", [192, 1000], ids=["at its end", "before"])
def test_a_run_that_diverges_keeps_its_last_good_checkpoint(scripted, steps):
    scripted([[asks(0, reward=1)]] * 140 + [[asks(0, reward=np.inf)]] * 200)
    report = train(*small("--steps", steps, checkpoint_interval=100), code=2)
    assert "diverged" in report["notes"][0]
    assert state()["counters"]["num_timesteps"] == status_of(RUN)["Agent"]["steps"] == 100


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
    assert state("results/balance/trainer.ckpt", "Balance")["counters"]["num_timesteps"] == steps
    latest = Path(f"results/balance/Balance/Balance-{steps}.onnx")
    assert latest.read_bytes() == Path("results/balance/Balance.onnx").read_bytes()


def test_the_rollout_is_longer_for_more_agents(scripted):
    for agents, rollout in [(1, 2048), (100, 6400)]:
        scripted([[asks(n) for n in range(agents)], KeyboardInterrupt(), []])
        train("scene", "--force")
        stored = read_config(RUN / "configuration.yaml")[0].behaviors["Agent"]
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


def test_the_flag_wins_over_init_path_and_a_run_id_can_have_folders(scripted):
    scripted(episodes())
    for name in ("tries/1", "tries/2"):
        train(*small("--steps", 1, "--run-id", name))
    flags = "--run-id", "tries/3", "--initialize-from", "tries/2"
    config = config_file(behaviors={"Agent": SMALL | {"init_path": "tries/1"}})
    train("scene", "--config", config, "--steps", 1, *flags)
    first, second, third = (
        state(f"results/tries/{n}/trainer.ckpt")["parameters"]["policy"]["action_net.weight"]
        for n in "123"
    )
    assert (third.equal(first), third.equal(second)) == (False, True)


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


def test_a_run_of_one_behavior_is_resumed_with_that_flag(scripted):
    scripted([[asks(0), asks(1, key="Other?team=0")]] * 20)
    train(*small("--steps", 5, "--behavior", "Other"))
    assert "--behavior, pass that again" in refusal("scene", "--resume", "--steps", 9)
    train("scene", "--resume", "--steps", 9, "--behavior", "Other")


def test_the_advice_to_resume_leaves_out_the_flags_that_start_a_run(scripted):
    scripted([[asks(0)]] * 5 + [ConnectionError()])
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
    RunFolder(RUN).folder("Late")  # which is written down before the checkpoint is
    scripted([[asks(0), asks(1, key="Late?team=0")]] * 20)
    behaviors = train("scene", "--resume", "--steps", 9)["behaviors"]
    assert (behaviors["Agent"]["steps"], behaviors["Late"]["steps"]) == (14, 9)

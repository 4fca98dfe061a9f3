"""Runs, checkpoints, archives and pickles of release 0.2.0 open whole, and act as they did."""

import json
import pickle
import shutil

import gymnasium
import pytest

import unity_gym
from tests.cli.commands import reported
from tests.release.v0_2.stored_runs import (
    ARCHIVES,
    FILES,
    RUNS,
    STEPS,
    algorithm_called,
    expected,
    played_actions,
    stored_trainer,
)

TICTACTOE = "builtin:tictactoe", {"sensors": ["board"]}


def needs_training():
    for module in ("pydantic", "tensorboard", "sb3_contrib", "onnxruntime"):
        pytest.importorskip(module, reason="needs the train and sb3 extras")


def assert_plays(policy, build, options, actions):
    assert played_actions(policy, build, options) == pytest.approx(actions, abs=1e-5)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_has_the_model_that_it_had_and_trains_on(name, real_player, tmp_path):
    needs_training()
    run, folder = RUNS[name], shutil.copytree(FILES / name, tmp_path / name)
    build, model = run.build(real_player), folder / f"{run.behavior}.onnx"
    assert_plays(unity_gym.onnx.OnnxPolicy(model), build, run.options, expected()["runs"][name])
    before = model.read_bytes()

    where = "--results-dir", tmp_path, "--run-id", name
    code, report = reported("train", build, *where, *run.flags(), "--resume", "--steps", 2 * STEPS)
    assert code == 0, report
    assert report["behaviors"][run.behavior]["steps"] == 2 * STEPS
    assert model.read_bytes() != before
    assert json.loads((folder / "unity_gym_run.json").read_text())["format"] >= 1


def test_a_trainer_goes_on_from_its_file():
    needs_training()
    build, options = TICTACTOE
    with unity_gym.UnityAsyncEnv(build, seed=0, **options) as env:
        trainer, saved = stored_trainer(env, FILES / "tictactoe.demo"), expected()["trainer"]
        trainer.load(FILES / "trainer.pt")
        assert (trainer.elo, trainer.lessons) == (saved["elo"], saved["lessons"])
        assert_plays(trainer.policy(), build, options, saved["actions"])
        trainer.learn(64)
    assert trainer.models["TicTacToe"].num_timesteps == STEPS + 64


def test_a_trainers_file_is_written_again_with_all_that_it_had(tmp_path):
    needs_training()
    import torch

    build, options = TICTACTOE
    with unity_gym.UnityAsyncEnv(build, seed=0, **options) as env:
        trainer = stored_trainer(env, FILES / "tictactoe.demo")
        trainer.load(FILES / "trainer.pt")
        trainer.save(tmp_path / "again.pt")

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return value.tolist() if isinstance(value, torch.Tensor) else value

    stored, again = (torch.load(file) for file in (FILES / "trainer.pt", tmp_path / "again.pt"))
    assert len(stored["self_play"]["sides"]["TicTacToe"]["snapshots"]) == 3
    del again["number_gate"]  # the release had neither this, nor these
    again["curriculum"] = {key: again["curriculum"][key] for key in stored["curriculum"]}
    assert plain(again) == plain(stored)


def test_a_trainer_starts_from_stored_weights():
    needs_training()
    build, options = TICTACTOE
    with unity_gym.UnityAsyncEnv(build, seed=0, **options) as env:
        trainer = stored_trainer(env, FILES / "tictactoe.demo")
    trainer.initialize_from(FILES / "weights.pt")
    assert_plays(trainer.policy(), build, options, expected()["trainer"]["actions"])


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_acts_as_it_did_and_learns_on(name, real_player):
    needs_training()
    scene, options, algorithm = ARCHIVES[name]
    build = scene if scene.startswith("builtin:") else real_player(scene)
    with unity_gym.UnityAsyncEnv(build, seed=0, **options) as env:
        trainer = unity_gym.sb3.Trainer(env)
        model = trainer.add(algorithm_called(algorithm).load(FILES / f"{name}.zip"))
        assert_plays(trainer.policy(), build, options, expected()["archives"][name])
        trainer.learn(128)
    assert model.num_timesteps == 256


@pytest.mark.parametrize("name", ["UnityAsyncEnv", "UnityGroupEnv"])
def test_a_pickled_env_opens(name):
    with pickle.loads((FILES / f"{name}.pickle").read_bytes()) as env:
        assert type(env) is getattr(unity_gym, name)


def test_pickled_specs_make_their_envs():
    single, for_the_zoo = pickle.loads((FILES / "specs.pickle").read_bytes())
    with gymnasium.make(single) as env:
        assert type(env.unwrapped) is unity_gym.UnityEnv
    pytest.importorskip("stable_baselines3", reason="needs the sb3 extra")
    env = gymnasium.make(for_the_zoo, build="builtin:balance")
    assert env.unwrapped.unity_keywords["build"] == "builtin:balance"

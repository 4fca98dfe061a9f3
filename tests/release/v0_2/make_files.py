"""Write `files/` with release 0.2.0. `../README.md` says how to run it."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import gymnasium
import yaml
from stored_runs import ARCHIVES, FILES, RUNS, algorithm_called, played_actions, stored_trainer

import unity_gym
from unity_gym import onnx, sb3, side_channels

expected = {"runs": {}, "archives": {}}
TICTACTOE = "builtin:tictactoe", {"sensors": ["board"]}


def real_player(scene):
    return f"mono/4.0.0/{scene}.x86_64"  # relative, since a run stores it


def command(*words):
    subprocess.run([sys.executable, "-m", "unity_gym", *map(str, words)], check=True)


def store_run(name, run):
    Path("config.yaml").write_text(yaml.safe_dump(run.config))
    build, folder = run.build(real_player), Path("results", name)
    command("train", build, "--config", "config.yaml", "--run-id", name, "--seed", 1, *run.flags())
    for events in folder.glob("*/events.*"):  # their names have the machine's
        events.rename(events.with_name("events.out.tfevents.0"))
    shutil.copytree(folder, FILES / name, ignore=shutil.ignore_patterns("run_logs", ".lock"))
    policy = onnx.OnnxPolicy(folder / f"{run.behavior}.onnx")
    expected["runs"][name] = played_actions(policy, build, run.options)


def store_trainer():
    build, options = TICTACTOE
    command("run", build, "--sensor", "board", "--seed", 1, "--record", FILES / "tictactoe.demo")
    with unity_gym.UnityAsyncEnv(build, seed=0, **options) as env:
        trainer = stored_trainer(env, FILES / "tictactoe.demo")
        trainer.learn(256)
    trainer.save(FILES / "trainer.pt")
    trainer.save_weights(FILES / "weights.pt")
    actions = played_actions(trainer.policy(), build, options)
    expected["trainer"] = {"actions": actions, "elo": trainer.elo, "lessons": trainer.lessons}


def store_archive(name, scene, options, algorithm):
    build = scene if scene.startswith("builtin:") else real_player(scene)
    sizes = {"net_arch": [8], "features_extractor_kwargs": {"cnn_output_dim": 8}}
    sizes |= {"lstm_hidden_size": 8} if algorithm == "RecurrentPPO" else {}
    with unity_gym.UnityAsyncEnv(build, seed=0, **options) as env:
        trainer = sb3.Trainer(env)
        model = trainer.add(
            algorithm_called(algorithm),
            "UnityPolicy",
            normalize=True,
            n_steps=128,
            seed=0,
            policy_kwargs=sizes,
        )
        trainer.learn(128)
    model.save(FILES / f"{name}.zip")
    expected["archives"][name] = played_actions(trainer.policy(), build, options)


def store_pickles():
    channels = [
        side_channels.EngineConfigurationChannel(),
        side_channels.FloatPropertiesChannel(),
        side_channels.RawBytesChannel(uuid.UUID(int=7)),
        side_channels.StatsSideChannel(),
    ]
    channels[1].set_property("wind", 2.5)
    parameters = {"ball_speed": side_channels.UniformSampler(0.1, 0.4, seed=5)}
    envs = [
        unity_gym.UnityAsyncEnv("builtin:balance", side_channels=channels, parameters=parameters),
        unity_gym.UnityGroupEnv("builtin:bridge"),
    ]
    for env in envs:
        with env:
            (FILES / f"{type(env).__name__}.pickle").write_bytes(pickle.dumps(env))
    specs = [gymnasium.spec("UnityBalance-v0"), gymnasium.spec("UnityVec-v0")]
    (FILES / "specs.pickle").write_bytes(pickle.dumps(specs))


def main():
    FILES.mkdir()
    mono = Path("build/mono").resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("mono").symlink_to(mono)
        for name, run in RUNS.items():
            store_run(name, run)
        store_trainer()
        for name, archive in ARCHIVES.items():
            store_archive(name, *archive)
        store_pickles()
    (FILES / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()

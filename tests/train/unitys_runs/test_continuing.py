"""Runs that Unity's trainer makes on the Mono players go on here, with all that they had learnt."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

import unity_gym
from tests.conftest import folder_from
from tests.release.v0_2.stored_runs import played_actions
from tests.train.runs import config_file, files, refusal, state, train
from unity_gym.onnx import OnnxPolicy

LEARN = Path(__file__).parents[3] / "benchmarks" / "unitys_trainer.py"
STEPS = 4000
NUMBERS = {"buffer_size": 256, "batch_size": 128, "learning_rate": 2e-3}
SAC = {"batch_size": 64, "steps_per_update": 20, "learning_rate": 2e-3, "init_entcoef": 0.1}
MEMORY = {"memory": {"memory_size": 16, "sequence_length": 4}, "vis_encode_type": "fully_connected"}
CRITERIA = {"behavior": "Board", "measure": "progress", "threshold": 0.3}
# The scene, the settings of its behavior, and those of its network.
RUNS = {
    "vectors": (
        "learn_reach",
        {"reward_signals": {"extrinsic": {}, "curiosity": {"strength": 0.01}}},
        {"normalize": True},
    ),
    "camera": ("like_gridworld", {"max_steps": 1500}, {}),
    "buffer_and_memory": ("visual", {"max_steps": 600}, MEMORY),
    "poca_and_self_play": (
        "turn_based",
        {"trainer_type": "poca", "self_play": {"team_change": 200}, "max_steps": 600},
        {},
    ),
    "sac": ("learn_masked", {"trainer_type": "sac", "hyperparameters": SAC}, {}),
}


def unitys_run(build, config):
    python = folder_from("UNITY_GYM_UNITYS_TRAINER", "Unity's trainer") / "bin" / "python"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [config, f"--env={build}", f"--base-port={port}", "--seed=0", "--run-id=old"]
    done = subprocess.run([python, LEARN, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return words


def actions(model, build):
    return played_actions(OnnxPolicy(model), build, {})


@pytest.mark.parametrize("name", RUNS)
def test_a_run_goes_on(real_player, name):
    scene, own, network = RUNS[name]
    settings = {"hyperparameters": NUMBERS, "max_steps": STEPS, "time_horizon": 16}
    settings |= {"trainer_type": "ppo"} | own
    settings["network_settings"] = {"hidden_units": 16} | network
    lessons = {
        "level": {
            "curriculum": [
                {"name": "a", "value": 1, "completion_criteria": CRITERIA},
                {"name": "b", "value": 2},
            ]
        }
    }
    sections = {"environment_parameters": lessons} if "self_play" in own else {}
    behaviors = {"behaviors": {"Board": {}}} if sections else {}
    build = real_player(scene)
    words = unitys_run(build, config_file(default_settings=settings, **sections, **behaviors))
    old, before = Path("results/old"), files("results/old")
    (theirs,) = old.glob("*.onnx")
    behavior, expected = theirs.stem, pytest.approx(actions(theirs, build), abs=1e-4)

    # With no config, and from a numbered file, the weights alone tell which networks there are.
    (numbered,) = (old / behavior).glob(f"{behavior}-*.pt")
    report = train(build, "--initialize-from", numbered, "--run-id", "new", "--steps", 1)
    assert "All its weights are kept" in " ".join(report["notes"])

    report = train(*words, "--resume")
    model, steps = (report["behaviors"][behavior][key] for key in ("model", "steps"))
    assert actions(model, build) == expected
    assert (report["folder"], steps) == ("results/old-unity-gym", int(numbered.stem.split("-")[1]))
    assert not [note for note in report["notes"] if "new" in note]
    if sections:
        elo = json.loads((old / "run_logs/training_status.json").read_bytes())[behavior]["elo"]
        assert (report["behaviors"][behavior]["elo"], report["lessons"]) == (elo, {"level": 1})

    train(*words, "--resume", "--steps", 2 * steps)
    assert state("results/old-unity-gym/trainer.ckpt", behavior)["steps"] == 2 * steps
    if name in ("vectors", "camera", "sac"):  # the others' rewards do not depend on the actions
        first, second = (
            next(iter(unity_gym.evaluate(build, each, episodes=120, seed=1).values()))
            for each in (theirs, model)
        )
        assert second.interval[1] >= first.mean
    changed = "--set", "network_settings.num_layers=1"
    assert "num_layers from 2 to 1" in refusal(*words, "--resume", "--steps", 9 * steps, *changed)
    assert train(*words, "--inference", "--steps", 1000)["behaviors"]
    assert files(old) == before

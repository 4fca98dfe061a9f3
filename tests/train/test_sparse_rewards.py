"""`unity-gym train` gets past a sparse reward, and learns from files that Unity recorded."""

from pathlib import Path

import pytest
import torch
import yaml

from tests.conftest import folder_from
from tests.train.runs import RETURN, SMALL, config_file, refusal, scalars, train
from unity_gym import UnityEnv, demos
from unity_gym._builtin.scenes.doors import WAY_ON

pytestmark = pytest.mark.slow
SETTINGS = yaml.safe_load((Path(__file__).parents[2] / "benchmarks/sparse_reward.yaml").read_text())
PROMPT = SMALL | {"time_horizon": 1}  # so that no update waits for a trajectory to end


@pytest.fixture
def doors_demo():
    with demos.Recorder(UnityEnv("builtin:doors"), "doors.demo") as env:
        for _ in range(20):
            env.reset()
            outcomes = [env.step(door)[1:3] for door in WAY_ON]
            assert outcomes == [(0, False)] * 11 + [(1, True)]


@pytest.mark.usefixtures("doors_demo")
@pytest.mark.parametrize("method", SETTINGS["methods"])
def test_unitys_runtime_is_learnt_by_each_method_and_not_by_plain_ppo(real_player, method):
    config = config_file(behaviors={"Doors": SETTINGS["shared"] | SETTINGS["methods"][method]})
    report = train(real_player("learn_doors"), "--config", config, "--seed", 1)
    success = report["behaviors"]["Doors"]["return"]
    assert success < 0.1 if method == "plain" else 0.5 < success <= 1


def test_a_file_that_unity_recorded_is_cloned_on_a_scene_of_its_shape(real_player):
    shared = folder_from("UNITY_GYM_SHARED_FILES", "the demos that Unity recorded")
    cloning = {
        "demo_path": str(shared / "demos" / "v0_12_3dball_converted.demo"),
        "batch_size": 128,
        "strength": 10.0,
    }
    config = config_file(default_settings=PROMPT | {"behavioral_cloning": cloning})
    train(real_player("bench"), "--config", config, "--steps", 320, "--seed", 0)
    (losses,) = (
        list(scalars(file.parent)["Losses/Pretraining Loss"].values())
        for file in Path("results").glob("*/*/events.*")
    )
    assert len(losses) >= 4
    # Unity's loss is of sampled actions, so it does not fall with every single update.
    assert max(losses[-2:]) < 0.9 * losses[0]


def test_all_signals_take_cameras_and_go_on_from_another_folder(tmp_path, monkeypatch):
    with demos.Recorder(UnityEnv("builtin:gridworld", seed=0), "walk.demo") as env:
        for _ in range(8):
            env.reset()
            env.step(0)
    signals = {"curiosity": {}, "rnd": {}, "gail": {"demo_path": "walk.demo", "use_actions": True}}
    settings = PROMPT | {"reward_signals": signals, "behavioral_cloning": {"demo_path": "."}}
    words = "--results-dir", tmp_path / "results", "--seed", 0
    config = config_file(default_settings=settings)
    assert "does not fit the behavior 'Balance'" in refusal("builtin:balance", "--config", config)
    train("builtin:gridworld", "--config", config, "--steps", 64, *words)
    monkeypatch.chdir("results")
    train("builtin:gridworld", "--resume", "--steps", 192, *words)

    saved = torch.load("gridworld/trainer.ckpt")["behaviors"]["GridWorld"]["signals"]
    assert saved["gail"]["weights"]["updates"] == 3 * 6  # updates, and minibatches in each
    events = scalars("gridworld/GridWorld")
    for name in ("Curiosity", "Rnd", "Gail"):
        assert events[f"Policy/{name} Reward"][192] > 0
    assert max(events[RETURN].values()) <= 0.95  # the most that the game gives

"""A run or a `.ckpt` of format 1 goes on with all that it had."""

import shutil
from pathlib import Path

import pytest
import torch

from tests.release.v0_2.stored_runs import FILES, RUNS, STEPS, expected, played_actions
from tests.train.runs import files, refusal, train
from unity_gym._learning.algorithms.replay_buffer import Step
from unity_gym.onnx import OnnxPolicy


def assert_acts_as_it_did(name, build, report):
    run = RUNS[name]
    actions = played_actions(
        OnnxPolicy(report["behaviors"][run.behavior]["model"]), build, run.options
    )
    assert actions == pytest.approx(expected()["runs"][name], abs=1e-5)


@pytest.mark.parametrize("name", RUNS)
def test_its_first_export_acts_as_its_last_one_did(name, real_player):
    run, folder = RUNS[name], shutil.copytree(FILES / name, Path("results", name))
    build, old = run.build(real_player), torch.load(folder / "trainer.ckpt")
    # A run that lacks its last checkpoint exports again, and has no steps left to learn from.
    status = folder / "unity_gym_run.json"
    status.write_text(status.read_text().replace(f'"steps": {STEPS}', '"steps": 1', 1))
    report = train(build, "--run-id", name, *run.flags(), "--resume")
    assert_acts_as_it_did(name, build, report)
    assert report["notes"] == [f"{run.behavior!r} keeps its actor, and its critic is new."] * (
        name == "poca"
    )

    new = torch.load(folder / "trainer.ckpt")
    model, entry = old["models"][run.behavior], new["behaviors"][run.behavior]
    assert (new["format"], entry["steps"]) == (2, STEPS)
    assert new["curriculum"]["numbers"] == old["curriculum"]["numbers"]
    optimizers = [each for key, each in model["parameters"].items() if "optimizer" in key]
    before = {
        own["exp_avg_sq"].sum().item() for each in optimizers for own in each["state"].values()
    }
    after = {square.sum().item() for _, square, steps in entry["optimizer"].values() if steps}
    # The critic of poca is new, and the last layers of SAC's have gained a head for curiosity.
    assert (after - before, len(before - after)) == (
        set(),
        {"poca": 6, "sac_curiosity": 4}.get(name, 0),
    )
    if name == "self_play":
        was, now = (each["self_play"]["sides"][run.behavior] for each in (old, new))
        assert (now["elo"], len(now["snapshots"])) == (was["elo"], 3)
        for (elo, weights, _), (same, own) in zip(was["snapshots"], now["snapshots"], strict=True):
            assert (elo, weights["action_net.bias"].tolist()) == (
                same,
                own["head.linear.bias"].tolist(),
            )
    if name == "sac_curiosity":
        steps, ((seen,), _) = Step(*entry["replay"]["steps"]), entry["replay"]["states"]
        assert steps.rewards.tolist() == model["replay"]["rewards "].ravel().tolist()
        assert seen[steps.next_state].equal(model["replay"]["next_observations "][:, 0])
        kept = entry["signals"]["curiosity"]["weights"]["network.forward_model.0.weight"]
        assert kept.equal(model["signals"]["curiosity"]["network"]["forward_model.0.weight"])


@pytest.mark.parametrize("name", RUNS)
def test_a_new_run_starts_from_its_ckpt(name, real_player):
    run, build = RUNS[name], RUNS[name].build(real_player)
    words = ["--initialize-from", FILES / name / run.behavior / f"{run.behavior}-{STEPS}.ckpt"]
    report = train(
        build,
        FILES / name / "configuration.yaml",
        *run.flags(),
        *words,
        "--set",
        "max_steps=0",
        "--results-dir",
        ".",
    )
    assert_acts_as_it_did(name, build, report)


def test_its_files_stay_whole_if_it_cannot_be_resumed():
    folder = shutil.copytree(FILES / "self_play", "results/tictactoe")
    before = files(folder)
    assert "sensors or actions have changed" in refusal(
        "builtin:tictactoe", "--resume", "--steps", 999
    )
    assert before.items() <= files(folder).items()

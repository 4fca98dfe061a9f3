"""`unity-gym train` makes models that play well, on Unity's runtime and on the built-in scenes."""

import signal
from pathlib import Path

import pytest
import torch

from tests.cli.commands import reported
from tests.train.runs import config_file, scalars, started, train

pytestmark = pytest.mark.slow


def score(build, report, *words):
    (own,) = report["behaviors"].values()
    code, played = reported("run", build, "--policy", own["model"], "--sample", "--seed", 1, *words)
    assert code == 0
    return played["behaviors"][0]["mean_return"]


@pytest.mark.parametrize(
    ("scene", "steps", "goal"), [("learn_reach", 20_000, 1.7), ("learn_masked", 20_000, 9)]
)
def test_unitys_runtime_is_learnt_with_no_config(real_player, scene, steps, goal):
    build = real_player(scene)
    assert score(build, train(build, "--steps", steps, "--seed", 0), "--episodes", 240) > goal


def test_the_gridworld_is_learnt_from_its_camera():
    words = "builtin:gridworld", "--num-areas", 16
    report = train(*words, "--steps", 30_000, "--seed", 0)
    assert score(words[0], report, *words[1:], "--episodes", 240) > 0.6  # at random, about -0.4


def test_poca_learns_to_fall_for_the_group():
    numbers = {"buffer_size": 1024, "batch_size": 256, "learning_rate": 2e-3, "num_epoch": 4}
    settings = {"trainer_type": "poca", "hyperparameters": numbers, "summary_freq": 3000}
    config = config_file(behaviors={"Bridge": settings | {"max_steps": 18_000}})
    train("builtin:bridge", "--config", config, "--num-areas", 2, "--seed", 0)
    assert scalars("results/bridge/Bridge")["Bridge/Won"][18_000] > 0.8


def test_self_play_and_a_curriculum_go_on_after_a_kill(real_player):
    def lesson(value, threshold):
        criteria = {"behavior": "Board", "measure": "progress", "threshold": threshold}
        return {"value": value, "completion_criteria": criteria | {"require_reset": True}}

    settings = {
        "hyperparameters": {"buffer_size": 100, "batch_size": 50},
        "self_play": {"save_steps": 200, "swap_steps": 100, "team_change": 700},
        **{"max_steps": 2000, "summary_freq": 100, "checkpoint_interval": 1000},
    }
    config = config_file(
        behaviors={"Board": settings},
        environment_parameters={
            "level": {"curriculum": [lesson(10, 0.22), lesson(20, 0.72), {"value": 30}]}
        },
        env_settings={"num_envs": 2, "env_args": ["--report-level", 1]},
    )
    words, run = (real_player("turn_based"), "--config", config), Path("results/turn_based")
    process = started(run, 1000, *words)
    process.kill()
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    saved = torch.load(run / "trainer.ckpt")
    assert saved["behaviors"]["Board"]["steps"] == 1000

    report = train(*words, "--resume")

    assert (report["behaviors"]["Board"]["steps"], report["lessons"]) == (2000, {"level": 2})
    events = scalars(run / "Board")
    levels = [events["Game/Level"][step] for step in range(1100, 2001, 100)]
    assert (events["Game/Level"][200], levels) == (10, [20] * 4 + [30] * 6)
    first, *later = (events["Self-play/Learning Team"][step] for step in (600, 1100, 1500))
    assert later == [1 - first, first]
    assert sorted(events["Environment/Lesson Number/level"].values())[-1] == 2
    before, after = (
        saved["self_play"]["sides"]["Board"],
        torch.load(run / "trainer.ckpt")["self_play"]["sides"]["Board"],
    )
    assert before["elo"] != 1200
    assert len(after["snapshots"]) >= len(before["snapshots"]) + 4 > 8
    assert events["Self-play/ELO"][2000] == pytest.approx(after["elo"])
    assert len(list((run / "run_logs").glob("Player-*.log"))) >= 2

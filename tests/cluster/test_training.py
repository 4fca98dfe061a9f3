"""`train --ray` learns across two networks, and the run goes on without Ray."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

import unity_gym
from tests.train.runs import config_file, state, train


def test_self_play_and_a_curriculum_learn_on_two_nodes_and_go_on_without_them(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (build := tmp_path / "build" / "game.x86_64").parent.mkdir()
    player = shlex.join([sys.executable, "-m", "unity_gym._builtin", "tictactoe"])
    build.write_text(f'#!/bin/sh\nexec {player} "$@"\n')
    build.chmod(0o755)
    criteria = {"behavior": "TicTacToe", "measure": "progress", "threshold": 0.3}
    settings = {
        "hyperparameters": {"buffer_size": 512, "batch_size": 128, "learning_rate": 2e-3},
        "self_play": {"save_steps": 1000, "swap_steps": 500, "team_change": 2000},
        **{"max_steps": 16_000, "summary_freq": 1000, "checkpoint_interval": 12_000},
    }
    config = config_file(
        behaviors={"TicTacToe": settings},
        environment_parameters={
            "level": {"curriculum": [{"value": 1, "completion_criteria": criteria}, {"value": 2}]}
        },
        env_settings={"num_envs": 2, "num_areas": 16, "seed": 0},
    )
    words = [config, "--run-id", "run", "--sensor", "board"]
    program = [sys.executable, "-m", "tests.cluster.two_namespaces", build, "12000", *words]
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(
        ["unshare", "--net", "--map-root-user", *program],
        env=variables,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "1 copy" in done.stdout.splitlines()) == (0, True), done
    assert 12_000 <= state("results/run/trainer.ckpt", "TicTacToe")["steps"] < 16_000

    def at_random(batch):
        return (random.random(batch.masks.shape) * batch.masks).argmax(1)

    random, model = np.random.default_rng(0), unity_gym.Run("results/run").model()
    for own, other in ((0, 1), (1, 0)):
        sides = {f"TicTacToe?team={own}": model, f"TicTacToe?team={other}": at_random}
        scores = unity_gym.evaluate(
            build, sides, episodes=800, seed=0, num_areas=16, sensors="board"
        )
        assert scores[f"TicTacToe?team={own}"].mean > 0.3  # at random, about 0

    report = train(build, *words, "--resume")
    assert (report["complete"], report["lessons"]) == (True, {"level": 1})

"""The guides lead to a model that has learned, by the files and commands that they show."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project.test_docs import FENCED
from unity_gym._builtin.scenes.doors import WAY_ON

GUIDES = Path(__file__).parents[2] / "docs" / "guides"

pytestmark = pytest.mark.slow


@pytest.fixture
def train_extra():
    for package in ("stable_baselines3", "onnx", "onnxruntime", "yaml", "tensorboard"):
        pytest.importorskip(package, reason="needs the train extra")


def blocks(page, language):
    text = (GUIDES / page).read_text(encoding="utf-8")
    return [code for kind, code in FENCED.findall(text) if kind == language]


def python(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def unity_gym(folder, command):
    name, *arguments = shlex.split(command)
    assert name == "unity-gym"
    return python(folder, "-m", "unity_gym", *arguments)


def train_and_score(page, folder):
    """Run the page's two commands, and return the scores of each behavior."""
    train, run = blocks(page, "sh")[0].splitlines()
    unity_gym(folder, f"{train} --seed 0")
    return json.loads(unity_gym(folder, f"{run} --seed 1 --json"))["behaviors"]


@pytest.mark.usefixtures("train_extra")
def test_self_play_beats_a_random_player(tmp_path):
    """Of two random players, each wins 44% of the games."""
    (tmp_path / "self_play.yaml").write_text(blocks("self-play.md", "yaml")[0])
    scores = {each["key"]: each for each in train_and_score("self-play.md", tmp_path)}
    model = scores["TicTacToe?team=0"]
    assert model["wins"] > 0.7 * model["episodes"]


@pytest.mark.usefixtures("train_extra")
def test_a_recorded_demonstration_is_learned(tmp_path):
    python(tmp_path, "-c", blocks("sparse.md", "python")[0])
    cloning, signals = blocks("sparse.md", "yaml")
    (tmp_path / "doors.yaml").write_text(cloning)
    (scores,) = train_and_score("sparse.md", tmp_path)
    assert scores["mean_return"] == 1

    (tmp_path / "doors.yaml").write_text(cloning + signals)
    train = blocks("sparse.md", "sh")[0].splitlines()[0]
    unity_gym(tmp_path, f"{train} --steps 512 --run-id signals")
    used = (tmp_path / "results" / "signals" / "configuration.yaml").read_text()
    assert "curiosity:" in used
    assert "gail:" in used


def test_the_custom_loop_finds_the_way_out(tmp_path):
    output = python(tmp_path, "-c", "\n".join(blocks("custom-loop.md", "python")))
    way = f"[{' '.join(map(str, WAY_ON))}]"
    assert way in output
    assert f"`{way}`" in (GUIDES / "custom-loop.md").read_text(encoding="utf-8")

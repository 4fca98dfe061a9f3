"""d3rlpy learns from a recorded demo. `.ci/d3rlpy-check` runs this in an environment of its own."""

import re
from pathlib import Path

import d3rlpy
import numpy as np
import pytest
import torch

from unity_gym import UnityEnv, demos

PAGE = Path(__file__).parents[2] / "docs" / "guides" / "compatibility.md"
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    with demos.Recorder(UnityEnv("builtin:gridworld", seed=0), "walk.demo") as env:
        env.action_space.seed(0)
        for _ in range(4):
            (_, info), is_over = env.reset(), False
            while not is_over:
                *_, terminated, truncated, info = env.step(
                    env.action_space.sample(info["action_mask"])
                )
                is_over = terminated or truncated
    return demos.read("walk.demo")


def test_the_lines_of_the_compatibility_page_clone_a_demo(demo):
    torch.set_num_threads(1)
    d3rlpy.seed(0)
    lines = re.search(r"## d3rlpy\n.*?```text\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    exec(lines, names := {})
    for given, recorded in zip(names["dataset"].episodes, demo.episodes, strict=True):
        assert given.actions.ravel().tolist() == recorded.actions.tolist()
        assert given.terminated == recorded.terminated
    first, *_, last = (metrics["imitation_loss"] for _, metrics in names["history"])
    assert last < first


def test_its_loader_opens_a_dataset_with_its_env(demo):
    with UnityEnv("builtin:gridworld", flatten_observations=True) as env:
        demos.to_minari(demo, "gridworld/walk-v0", env=env)
    steps = demos.transitions(demo, env)
    dataset, recovered = d3rlpy.datasets.get_minari("gridworld/walk-v0")
    with recovered:
        assert recovered.reset()[0] in env.observation_space
    first, second, *_ = dataset.episodes
    assert len(dataset.episodes) == len(demo.episodes)
    assert np.array_equal(first.observations, steps.observations[: len(demo.episodes[0])])
    # The fault that the page warns of. Once d3rlpy has mended it, the warning can go.
    assert np.array_equal(
        second.observations[0], steps.next_observations[len(demo.episodes[0]) - 1]
    )

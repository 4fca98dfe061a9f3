"""examples/mappo.py learns the scene in which one member must fall."""

import re

import numpy as np
import pytest

pytest.importorskip("torch", reason="needs the trainers extra")
pytest.importorskip("tqdm", reason="needs the trainers extra")
pytest.importorskip("onnxruntime", reason="needs the onnx extra")

import torch

from examples import mappo
from tests.end_to_end.trainers.scores import mean_return_of
from unity_gym import UnityGroupEnv
from unity_gym.onnx import OnnxPolicy


def test_random_play_hardly_ever_wins():
    random = np.random.default_rng(0)
    with UnityGroupEnv("builtin:bridge", num_areas=4, seed=0) as env:
        _, info = env.reset()
        for _ in range(300):
            masks = info["action_mask"]
            *_, info = env.step((random.random(masks.shape) + masks).argmax(axis=-1))
        won = env.pop_stats()["Bridge/Won"]
    assert len(won) > 300
    assert np.mean(won) < 0.1


def test_the_example_wins_most_episodes(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = mappo.main()
    assert int(re.search(r"Won (\d+)% of the last 200", capsys.readouterr().out)[1]) >= 80
    policy = OnnxPolicy("policy.onnx")
    with UnityGroupEnv("builtin:bridge", num_areas=4, flatten_observations=True, seed=1) as env:
        seen, info = env.reset()
        for _ in range(50):
            own = model.policy(*map(torch.from_numpy, (seen["agents"], info["action_mask"]))).mode
            actions = policy.act(env)
            assert (actions == own.numpy())[info["deciding"]].all()
            seen, *_, info = env.step(actions)
    assert mean_return_of("policy.onnx", "builtin:bridge") > 0.5

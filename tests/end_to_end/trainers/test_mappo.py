"""examples/mappo.py learns the scene in which one member must fall."""

import re

import numpy as np
import pytest

pytest.importorskip("torch", reason="needs the trainers extra")

from examples import mappo
from unity_gym import UnityGroupEnv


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


def test_the_example_wins_most_episodes(capsys):
    mappo.main()
    assert int(re.search(r"Won (\d+)% of the last 200", capsys.readouterr().out)[1]) >= 80

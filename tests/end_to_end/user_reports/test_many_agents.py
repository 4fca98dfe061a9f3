"""Stable-Baselines3 on a scene that holds twelve copies of its agent."""

import itertools

import numpy as np
import pytest

pytest.importorskip("stable_baselines3", reason="needs the sb3 extra")

from stable_baselines3 import PPO

from tests.scripted import asks, ends
from unity_gym.sb3 import UnityVecEnv


def twelve_agents():
    """Agent n ends at step n + 1, and by the time limit if n is odd."""
    for step in itertools.count():
        ended = step - 1
        ending = [ends(ended, 100 + ended, truncated=ended % 2 == 1)] if 0 <= ended < 12 else []
        yield ending + [asks(number, number) for number in range(12)]


@pytest.mark.parametrize("processes", [1, 2])
def test_ppo_is_told_each_ending_in_its_own_row(scripted, processes):
    endings = []

    def note(variables, _):
        for row in np.flatnonzero(variables["dones"]):
            info = variables["infos"][row]
            endings.append((row, info["terminal_observation"].item(), info["TimeLimit.truncated"]))
        return True

    scripted(twelve_agents)
    with UnityVecEnv("scene", processes, expected_agents=12) as env:
        PPO("MlpPolicy", env, n_steps=16, batch_size=96, n_epochs=1).learn(1, callback=note)
    rows = range(12 * processes)
    assert sorted(endings) == [(row, 100 + row % 12, row % 2 == 1) for row in rows]

"""RL Zoo runs the commands of the compatibility page, and learns."""

import re

import pytest

from tests.by_id.page import REACH_HALFWAY, block, run

TRAIN, ENJOY = block("RL Zoo", "sh").splitlines()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "unity.yml").write_text(block("RL Zoo", "yaml"))
    return tmp_path


def test_one_agent_learns_and_is_enjoyed(real_player, folder):
    build = real_player("learn_reach_alone")
    run(f"{TRAIN} --seed 0", folder, build)
    score = float(re.search(r"Mean reward: (\S+)", run(ENJOY, folder, build))[1])
    print(score)
    assert score > REACH_HALFWAY


def test_tuning_finishes_a_trial(real_player, folder):
    tuning = "--optimize --n-trials 1 --n-evaluations 1 --eval-episodes 1 --sampler random"
    output = run(f"{TRAIN} {tuning} --n-timesteps 32 --seed 0", folder, real_player("seeded"))
    assert re.search(r"Value: +-?\d", output)


def test_many_agents_learn(real_player, folder):
    command = TRAIN.replace("Unity-v0", "UnityVec-v0")
    output = run(f"{command} --seed 0", folder, real_player("learn_reach"))
    first, *_, last = map(float, re.findall(r"ep_rew_mean +\| (\S+)", output))
    print(first, last)
    assert last > REACH_HALFWAY
    assert (folder / "logs/ppo/UnityVec-v0_1/UnityVec-v0.zip").exists()

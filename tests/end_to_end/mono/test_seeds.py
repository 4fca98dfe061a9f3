"""A seed decides what the game draws, and the hosts' own checks agree."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from unity_gym import UnityEnv, UnityVectorEnv


def seeds_taken(build):
    events = [event for truth in build.truths() for event in truth.events("engine_set")]
    return [event["value"] for event in events if event["setting"] == "random_seed"]


def opening(env, seed):
    first, _ = env.reset(seed=seed)
    return np.array([first, *(env.step(np.zeros(2, np.float32))[0] for _ in range(3))]).tolist()


def test_the_same_seed_replays_and_only_a_used_player_is_relaunched(recorded):
    build = recorded("seeded")
    with UnityEnv(build, seed=11) as env:
        first, other, again = (opening(env, seed) for seed in (11, 2**31 - 1, 11))

    assert first == again != other
    assert seeds_taken(build) == [11, 2**31 - 1, 11]


def test_a_seed_too_large_for_unity_replays_too(recorded):
    build = recorded("seeded")
    with UnityEnv(build, seed=2**63 + 5) as env:
        assert opening(env, 2**63 + 5) == opening(env, 2**63 + 5)

    first, second = seeds_taken(build)
    assert 0 <= first == second < 2**31


def test_players_draw_differently_from_each_other_and_the_same_again(real_player):
    with UnityVectorEnv(real_player("seeded"), num_processes=2, seed=4) as env:
        first, _ = env.reset(seed=4)
        env.step(np.zeros((2, 2), np.float32))
        again, _ = env.reset(seed=4)

    assert first.tolist() == again.tolist()
    assert first[0].tolist() != first[1].tolist()


@pytest.mark.filterwarnings("ignore:.*(infinity|not having a spec)")
def test_gymnasiums_check_env_passes(real_player):
    with UnityEnv(real_player("seeded")) as env:
        check_env(env)


def test_sb3s_check_env_passes(real_player):
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    with UnityEnv(real_player("seeded")) as env:
        checker.check_env(env)

"""The comparison with the truth can fail: each planted fault is found, and named."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from tests.end_to_end.mono.journal import assert_same_episodes
from tests.end_to_end.mono.play import play_vector
from tests.end_to_end.mono.rows import in_rows
from unity_gym import UnityVectorEnv


@pytest.fixture(scope="module")
def shown_and_true(recorded):
    build = recorded("like_pushblock_collab")
    with UnityVectorEnv(build, graphics=False) as env:
        journal = play_vector(env, steps=6)
    return journal.episodes, in_rows(build.truth())


@pytest.fixture
def shown(shown_and_true):
    return deepcopy(shown_and_true[0])


@pytest.fixture
def true(shown_and_true):
    return shown_and_true[1]


def with_one_pixel_changed(observation):
    grid, vector = deepcopy(observation)
    grid[3, 4, 2] ^= 1
    return grid, vector


def test_an_untouched_journal_passes(shown, true):
    assert assert_same_episodes(shown, true) == {0: "pusher0", 1: "pusher1", 2: "pusher2"}


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("reward", lambda reward: reward + 1e-6),
        ("group_reward", lambda reward: reward + 0.5),
        ("action", lambda action: action._replace(discrete=(action.discrete[0] + 1,))),
        ("mask", lambda mask: (False, *mask[1:])),
        ("observation", with_one_pixel_changed),
        ("observation", lambda arrays: tuple(np.float64(array) for array in arrays)),
        ("next_observation", with_one_pixel_changed),
    ],
)
def test_one_changed_value_is_found(shown, true, name, spoil):
    steps = shown[1][1].steps
    steps[-1] = replace(steps[-1], **{name: spoil(getattr(steps[-1], name))})

    with pytest.raises(AssertionError, match=rf"pusher1: episode 1, step \d: {name} is"):
        assert_same_episodes(shown, true)


def test_swapped_flags_are_found(shown, true):
    episode = shown[1][0]
    episode.ending = {"terminated": "truncated", "truncated": "terminated"}[episode.ending]

    with pytest.raises(AssertionError, match="pusher1: episode 0: ending is"):
        assert_same_episodes(shown, true)


@pytest.mark.parametrize("index", [0, 2, -1])
def test_a_dropped_episode_is_found(shown, true, index):
    del shown[1][index]

    with pytest.raises(AssertionError, match="seat 1 is none of the agents"):
        assert_same_episodes(shown, true)


def test_a_dropped_last_step_is_found(shown, true):
    shown[1][0].steps.pop()

    with pytest.raises(AssertionError, match=r"pusher1: episode 0: \d steps, not \d"):
        assert_same_episodes(shown, true)


def test_an_episode_in_another_agents_seat_is_found(shown, true):
    shown[0][1], shown[1][1] = shown[1][1], shown[0][1]

    with pytest.raises(AssertionError, match="pusher0: episode 1, step 0: observation is"):
        assert_same_episodes(shown, true)


def test_an_agent_shown_twice_in_place_of_another_is_found(shown, true):
    shown[2] = shown[0]

    with pytest.raises(AssertionError, match="seat 2 is none of the agents"):
        assert_same_episodes(shown, true)

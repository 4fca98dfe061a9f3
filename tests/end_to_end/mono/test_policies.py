"""In every env, `policies=` sees the other team's true decisions, and its actions arrive."""

from collections import defaultdict

import numpy as np
import pytest

import unity_gym
from tests.end_to_end.mono.journal import assert_same_episodes
from tests.end_to_end.mono.play import play_sb3, play_single, play_vector
from tests.end_to_end.mono.play_by_name import one_by_one, play_named, played
from tests.end_to_end.mono.rows import in_rows, in_sb3_rows

BLUE, RED = ("blue0", "blue1"), ("red0", "red1")


class Opponent:
    """A random policy that writes down, by slot, what it saw and what it chose."""

    def __init__(self):
        self._decisions = defaultdict(list)
        self._rng = np.random.default_rng(1)

    def __call__(self, batch):
        actions = self._rng.integers(batch.masks.shape[1], size=len(batch))
        columns = batch.observations, batch.masks, batch.episode_starts, actions
        for slot, *decision in zip(batch.slots, *(c.tolist() for c in columns), strict=True):
            self._decisions[slot].append(tuple(decision))
        return actions

    def assert_drove(self, truth, agents):
        episodes = truth.episodes()
        true = [
            [
                (r.observation[0].tolist(), list(r.mask), r is e.reports[0], *r.action.discrete)
                for e in episodes[agent]
                for r in e.reports
                if r.action
            ]
            for agent in agents
        ]
        assert sorted(self._decisions.values()) == sorted(true)
        assert all(len({decision[-1] for decision in own}) > 1 for own in true)


@pytest.fixture
def opponent():
    return Opponent()


@pytest.fixture
def blue_against_red(opponent):
    return {"behavior": "Striker?team=0", "policies": {"Striker?team=1": opponent}}


@pytest.mark.parametrize(
    ("kind", "version"), [(unity_gym.UnityParallelEnv, "4.0.0"), (unity_gym.UnityAECEnv, "3.0.0")]
)
def test_in_the_pettingzoo_envs(recorded, opponent, blue_against_red, kind, version):
    build = recorded("teams_groups", version)
    with kind(build, respawn="join", **blue_against_red) as env:
        shown = played(play_named(env, cycles=30))
    truth = build.truth()

    assert_same_episodes(shown, one_by_one(truth, BLUE))
    opponent.assert_drove(truth, RED)


def test_in_the_vector_env(recorded, opponent, blue_against_red):
    build = recorded("teams_groups", "2.0.1")
    with unity_gym.UnityVectorEnv(build, **blue_against_red) as env:
        journal = play_vector(env, steps=12)
    truth = build.truth()

    assert_same_episodes(journal.episodes, {agent: in_rows(truth)[agent] for agent in BLUE})
    opponent.assert_drove(truth, RED)


def test_in_the_sb3_env(recorded, opponent, blue_against_red):
    pytest.importorskip("stable_baselines3")
    build = recorded("teams_groups")
    with unity_gym.sb3.UnityVecEnv(build, **blue_against_red) as env:
        journal = play_sb3(env, steps=12)
    truth = build.truth()

    assert_same_episodes(journal.episodes, {agent: in_sb3_rows(truth)[agent] for agent in BLUE})
    opponent.assert_drove(truth, RED)


@pytest.mark.parametrize(("ours", "theirs"), [(0, 1), (1, 0)])
def test_in_the_single_env_on_either_side_of_a_game_of_turns(recorded, opponent, ours, theirs):
    build, players = recorded("turn_based"), ("x", "o")
    policies = {f"Board?team={theirs}": opponent}
    with unity_gym.UnityEnv(build, behavior=f"Board?team={ours}", policies=policies) as env:
        journal = play_single(env, steps=11)
    truth = build.truth()

    assert_same_episodes(journal.episodes, {"ours": truth.episodes()[players[ours]]})
    opponent.assert_drove(truth, [players[theirs]])

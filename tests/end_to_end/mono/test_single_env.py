"""`UnityEnv` shows the scene's episodes, whole and exact."""

import pytest

from tests.end_to_end.mono.journal import assert_same_episodes
from tests.end_to_end.mono.play import ROUNDS, play_single
from tests.end_to_end.mono.recording import across_versions
from unity_gym import UnityEnv

SCENES = [
    "visual",
    "behavior_switch",
    "single_continuous",
    "reset_single",
    "grid_stacked",
    "end_before_first_decision",
    "like_basic",
    "grid_nonsquare",
]


@pytest.mark.parametrize(("scene", "version"), across_versions(SCENES))
def test_episodes_equal_the_truth(recorded, scene, version):
    build = recorded(scene, version)
    with UnityEnv(build, graphics=False) as env:
        journal = play_single(env, steps=11)
    truth = build.truth()

    assert_same_episodes(journal.episodes, truth.episodes())
    assert any(episode.ending for episode in journal.episodes[0])
    assert len(truth.events("environment_reset")) == ROUNDS, "only mid-episode resets send RESET"


@pytest.mark.filterwarnings("ignore:.*Runner")
def test_one_behavior_of_two_gets_its_own_episodes_and_the_other_the_no_op(recorded):
    build = recorded("reset_mid_episode")
    with UnityEnv(build, behavior="Slow") as env:
        journal = play_single(env, steps=3)
    truth = build.truth()

    assert_same_episodes(journal.episodes, {"slow": truth.episodes()["slow"]})
    others = {r.action.continuous for r in truth.reports if r.action and r.agent != "slow"}
    assert others == {(0,)}

"""The SB3 env runs scenes with the habits of Unity's examples, and shows what happened in them."""

import numpy as np
import pytest
from gymnasium import spaces

import unity_gym
from tests.end_to_end.mono.journal import assert_same_episodes
from tests.end_to_end.mono.play import play_sb3
from tests.end_to_end.mono.recording import across_versions
from tests.end_to_end.mono.rows import assert_same_repeating_rows, flat_without_images, in_sb3_rows
from tests.end_to_end.mono.truth import Action
from unity_gym.errors import SceneError

sb3 = pytest.importorskip("stable_baselines3")

# The runtime under Mono draws its pictures without a display.
pytestmark = pytest.mark.filterwarnings("ignore:.*Xvfb")


def play_and_check(build, steps=12, **options):
    """Return the closed env and the truth, once every row has been found to equal it."""
    with unity_gym.sb3.UnityVecEnv(build, **options) as env:
        journal = play_sb3(env, steps)
    truth = build.truth()
    assert_same_episodes(journal.episodes, in_sb3_rows(truth))
    return env, truth


@pytest.mark.parametrize(
    ("scene", "version"), across_versions(["staggered_agents", "visual", "discrete_masks"])
)
def test_rows_equal_the_truth(recorded, scene, version):
    play_and_check(recorded(scene, version))


def test_a_hybrid_action_arrives_as_its_continuous_part_and_its_best_scores(recorded):
    def draw(space, rng):
        given = rng.uniform(-1, 1, space.shape).astype(np.float32)
        continuous, *scores = np.split(given, [2, 5])
        return given, Action.of(continuous, [branch.argmax() for branch in scores])

    build = recorded("hybrid_actions")
    with unity_gym.sb3.UnityVecEnv(build) as env:
        assert env.action_space == spaces.Box(-1, 1, (2 + 3 + 2,), np.float32)
        journal = play_sb3(env, steps=12, draw=draw)

    assert_same_episodes(journal.episodes, in_sb3_rows(build.truth()))


def test_gridworlds_late_agents_all_get_rows_whatever_they_call_their_camera(recorded):
    env, truth = play_and_check(recorded("like_gridworld"), steps=4)

    assert [report.exchange for report in truth.reports[:2]] == [2, 3], "one agent comes first"
    assert env.num_envs == 9
    assert list(env.observation_space) == ["CameraSensor", "VectorSensor_size5"]
    assert env.observation_space["CameraSensor"] == spaces.Box(0, 255, (36, 38, 3), np.uint8)


def test_basics_new_id_for_each_episode_stays_in_one_row(recorded):
    env, truth = play_and_check(recorded("like_basic"))

    ended_ids = [report.id for report in truth.reports if report.ending]
    assert len(set(ended_ids)) == len(ended_ids) > 5
    assert env.num_envs == 1


def test_walljumps_agents_keep_their_rows_from_one_behavior_to_the_other(recorded):
    env, truth = play_and_check(recorded("like_walljump"))

    assert {r.behavior for r in truth.reports if r.exchange == 2} == {"SmallWall?team=0"}
    assert len({(report.id, report.behavior) for report in truth.reports}) == 4 * 2
    assert any(event["cause"] == "SetModel" for event in truth.events("terminal"))
    assert env.num_envs == 4


def test_soccers_teams_share_a_space_and_get_their_own_group_rewards(recorded):
    env, truth = play_and_check(recorded("like_soccer"))

    assert {report.group_reward for report in truth.reports} == {-1, 0, 0.75}
    assert env.num_envs == 4
    assert env.observation_space.shape == (4 + 5,)


def test_a_small_png_grid_is_flat_and_scaled(recorded):
    env, _ = play_and_check(recorded("like_pushblock_collab"), steps=6)

    assert env.observation_space.shape == (20 * 20 * 5 + 5,)


def test_ppo_with_an_mlp_runs_on_a_small_png_grid(real_player):
    with unity_gym.sb3.UnityVecEnv(real_player("like_pushblock_collab")) as env:
        model = sb3.PPO("MlpPolicy", env, n_steps=16, batch_size=48, n_epochs=1).learn(48)

    assert model.num_timesteps == 48
    assert {episode["l"] for episode in model.ep_info_buffer} <= {3, 4, 5}
    assert len(model.ep_info_buffer) >= 3 * 3


def test_dungeon_escapes_disabled_agents_idle_and_return_to_their_own_group(recorded):
    build = recorded("like_dungeon_escape")
    with unity_gym.sb3.UnityVecEnv(build, idle="repeat") as env:
        journal = play_sb3(env, steps=21)
    truth = build.truth()

    assert_same_repeating_rows(journal, truth, view=flat_without_images)
    assert len({report.id for report in truth.reports}) > 12
    assert env.num_envs == 6


def test_dungeon_escape_without_idle_repeat_is_an_error_that_names_it(real_player):
    env = unity_gym.sb3.UnityVecEnv(real_player("like_dungeon_escape"))
    with env, pytest.raises(SceneError, match=r'5 of .* 6 agents.*disabled.*idle="repeat"'):
        play_sb3(env, steps=12)

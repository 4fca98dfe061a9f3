"""Each row of `UnityVectorEnv` shows one agent's episodes, in every mode."""

import pytest
from gymnasium.vector import AutoresetMode

from tests.end_to_end.mono.journal import assert_same_episodes
from tests.end_to_end.mono.play import ROUNDS, play_vector
from tests.end_to_end.mono.recording import across_versions
from tests.end_to_end.mono.rows import assert_same_repeating_rows, in_next_step_rows, in_rows
from unity_gym import UnityVectorEnv

SAME_STEP_SCENES = [
    "staggered_agents",
    "discrete_masks",
    "visual",
    "hybrid_actions",
    "reset_ends_episode",
]
NEXT_STEP_SCENES = ["discrete_masks", "like_walljump", "like_soccer"]
IDLE_SCENES = ["teams_groups", "like_dungeon_escape", "teams_groups"]


def journal_of(build, steps=12, **options):
    with UnityVectorEnv(build, graphics=False, **options) as env:
        return play_vector(env, steps)


def play(build, **options):
    return journal_of(build, **options).episodes


@pytest.mark.parametrize(("scene", "version"), across_versions(SAME_STEP_SCENES))
def test_same_step_rows_equal_the_truth(recorded, scene, version):
    build = recorded(scene, version)
    shown = play(build)
    truth = build.truth()

    assert_same_episodes(shown, in_rows(truth))
    assert len(truth.events("environment_reset")) == 1 + ROUNDS, "no ending resets the scene"


def test_expected_agents_spares_the_census_so_that_play_starts_at_the_first_tick(recorded):
    build = recorded("double_end")
    shown = play(build, expected_agents=2)

    assert_same_episodes(shown, in_rows(build.truth(), from_reset=1))


def test_a_decision_that_its_own_tick_ends_adds_its_reward_to_the_ending(recorded):
    build = recorded("decision_then_terminal")
    shown = play(build, expected_agents=2, idle="repeat")

    assert_same_episodes(shown, in_rows(build.truth(), from_reset=1))
    assert [step.reward for step in shown[0][0].steps] == [2 / 16, 2 / 16 - 1]


def test_the_spaces_list_the_sensors_in_the_order_of_the_wire(real_player):
    with UnityVectorEnv(real_player("visual"), graphics=False) as env:
        observations, _ = env.reset()

    assert list(observations)[:3] == ["buffer", "goal", "gray_float"]
    assert list(env.single_observation_space) == list(observations)
    assert list(env.observation_space) == list(observations)


@pytest.mark.parametrize(("scene", "version"), across_versions(NEXT_STEP_SCENES))
def test_next_step_rows_lose_at_most_the_decision_after_each_ending(recorded, scene, version):
    build = recorded(scene, version)
    shown = play(build, autoreset_mode=AutoresetMode.NEXT_STEP)

    assert_same_episodes(shown, in_next_step_rows(build.truth()))


@pytest.mark.parametrize(("scene", "version"), across_versions(IDLE_SCENES))
def test_idle_rows_repeat_and_lose_nothing(recorded, scene, version):
    build = recorded(scene, version)
    journal = journal_of(build, steps=21, idle="repeat")

    assert_same_repeating_rows(journal, build.truth())


def test_idle_rows_show_the_opening_moves_of_agents_with_new_ids(recorded):
    build = recorded("turn_based", last_args=["--new-ids", "1"])
    journal = journal_of(build, steps=21, idle="repeat")
    truth = build.truth()

    assert_same_repeating_rows(journal, truth)
    for episodes in truth.episodes().values():
        assert len({episode.reports[0].id for episode in episodes}) > 10


@pytest.mark.parametrize(("period", "wait"), [(1, 5), (8, 8)])
def test_an_idle_row_that_dies_for_good_gets_its_end_when_it_is_overdue(recorded, period, wait):
    build = recorded("dies_for_good", last_args=["--period", str(period)])
    journal = journal_of(build, steps=32, idle="repeat")

    steps = assert_same_repeating_rows(journal, build.truth())
    ((tick, deciding, ends),) = [step for step in steps if "doomed" in step[2]]
    assert (tick - ends["doomed"].exchange, "doomed" in deciding) == (wait, False)
    (life,) = journal.episodes[2]
    assert (life.ending, life.steps[-1].reward) == ("terminated", 3 / 16 - 1)


@pytest.mark.filterwarnings("ignore:.*Slow")
def test_stacks_and_rewards_that_outlive_a_reset_are_shown_as_the_rules_say(recorded):
    build = recorded("reset_mid_episode")
    shown = play(build, behavior="Runner")
    true = in_rows(build.truth())

    assert_same_episodes(shown, {"a": true["a"], "b": true["b"]})


@pytest.mark.parametrize(
    ("scene", "version"), across_versions(["staggered_agents", "like_soccer", "hybrid_actions"])
)
def test_two_processes_fill_the_rows_player_after_player(recorded, scene, version):
    build = recorded(scene, version)
    shown = play(build, num_processes=2)
    true = {
        (player, agent): episodes
        for player, truth in enumerate(build.truths())
        for agent, episodes in in_rows(truth).items()
    }

    seating = assert_same_episodes(shown, true)
    players = [seating[row][0] for row in sorted(seating)]
    assert players in (sorted(players), sorted(players, reverse=True))
    assert set(players) == {0, 1}

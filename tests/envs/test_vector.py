"""UnityVectorEnv: rows, the census, and steps in which not everyone asks."""

import itertools

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from tests.scripted import asks, ends, floats
from unity_gym import UnityVectorEnv
from unity_gym.errors import SceneError, UnityWarning

BOTH = [asks(0, 1), asks(1, 2)]


def seen(result):
    return [np.ravel(part).tolist() for part in result[:4]]


def started(scripted, *ticks, **options):
    """An env that has been reset, with a row for each agent of the first tick and no census."""
    script = scripted(ticks)
    env = UnityVectorEnv("scene", expected_agents=len(ticks[0]), **options)
    env.reset()
    return env, script


def test_an_ending_between_decisions_joins_the_next_step(scripted):
    env, script = started(scripted, BOTH, [ends(1, 3, 1.0)], [asks(1, 4, 9), asks(0, 5, 0.5)], BOTH)
    result = env.step([[0.25], [0.75]])
    assert seen(result) == [[5, 4], [0.5, 1], [False, True], [False, False]]
    info = result[4]
    assert info["_final_obs"].tolist() == info["_final_info"].tolist() == [False, True]
    assert (info["final_obs"][0], info["final_obs"][1].tolist()) == (None, [3])
    env.step([[10], [11]])
    assert script.sent() == [[[0.25], [0.75]], None, [[11], [10]]]


def test_the_census_finds_agents_that_miss_the_first_tick_and_then_resets(scripted):
    nine = [asks(number, number) for number in range(9)]
    script = scripted([[asks(0)], nine, nine, nine])
    with UnityVectorEnv("scene") as env:
        assert env.num_envs == 9
        assert env.reset()[0].ravel().tolist() == list(range(9))
    assert script.sent() == [[[0]], [[0]] * 9, "reset"]


def test_the_census_is_bounded(scripted):
    def ticks():
        for size in itertools.count(1):
            if (yield [asks(number) for number in range(size)]).is_reset:
                yield [asks(number) for number in range(size)]

    scripted(ticks)
    assert UnityVectorEnv("scene").num_envs == 101


def test_expected_agents_waits_for_them_and_resets_nothing(scripted):
    script = scripted([[asks(0)], [asks(0)], [asks(1)], BOTH])
    with UnityVectorEnv("scene", expected_agents=2) as env:
        assert env.reset()[0].ravel().tolist() == [1, 2]
    assert script.sent() == [[[0]]] * 3


def test_expected_agents_that_never_come_are_an_error(scripted):
    scripted([BOTH] * 1100)
    with pytest.raises(SceneError, match="Only 2 of 3 agents"):
        UnityVectorEnv("scene", expected_agents=3)


def test_a_surplus_agent_follows_its_policy_with_one_warning(scripted):
    three = [asks(7, 70), *BOTH]
    policies = {"Agent": lambda batch: batch.observations}
    env, script = started(scripted, BOTH, three, three, three, policies=policies)
    with pytest.warns(UnityWarning, match="expected_agents") as caught:
        results = [env.step([[3], [4]]) for _ in range(3)]
    assert len(caught) == 1
    assert results[2][0].ravel().tolist() == [1, 2]
    assert script.sent()[1:] == [[[70], [3], [4]]] * 2


def test_a_revived_agents_first_decision_off_the_beat_gets_the_no_op(scripted):
    env, script = started(
        scripted,
        BOTH,
        [ends(0, 3, 1), ends(1, 4, 2), asks(2, 5)],
        [asks(1, 6), asks(2, 7, reward=9)],
    )
    result = env.step([[1], [1]])
    assert seen(result) == [[7, 6], [1, 2], [True, True], [False, False]]
    assert [final.item() for final in result[4]["final_obs"]] == [3, 4]
    assert script.sent()[1] == [[0]]


def test_a_step_in_which_only_some_ask_is_an_error_that_names_the_ways_out(scripted):
    env, _ = started(scripted, BOTH, [asks(0)], BOTH)
    with pytest.raises(SceneError, match=r'Only 1 of .* 2 .*UnityAECEnv.*idle="repeat"'):
        env.step([[0], [0]])
    with pytest.raises(ValueError, match="reset"):
        env.step([[0], [0]])
    assert env.reset()[0].ravel().tolist() == [1, 2]


def test_idle_rows_repeat_themselves_and_end_when_they_ask_again(scripted):
    env, script = started(
        scripted,
        BOTH,
        [ends(1, 3, 1.0)],
        [asks(0, 4, 0.5)],
        [asks(0, 5), asks(2, 6)],
        idle="repeat",
    )
    first = env.step([[1], [2]])
    assert seen(first) == [[4, 2], [0.5, 0], [False, False], [False, False]]
    assert first[4]["deciding"].tolist() == [True, False]
    first[0][:] = -1  # the caller's own
    second = env.step([[3], [4]])
    assert seen(second) == [[5, 6], [0, 1], [False, True], [False, False]]
    assert second[4]["final_obs"][1].item() == 3
    assert script.sent() == [[[1], [2]], None, [[3]]]


def test_reset_does_not_wait_for_a_disabled_agent(scripted):
    env, _ = started(scripted, BOTH, [ends(1), asks(0)], [asks(0, 9)], idle="repeat")
    env.step([[0], [0]])
    observations, info = env.reset()
    assert (observations.ravel().tolist(), info["deciding"].tolist()) == ([9, 2], [True, False])


def test_next_step_mode_shows_the_final_observation_and_then_a_first_one(scripted):
    env, script = started(
        scripted,
        BOTH,
        [ends(0, 3, 1, truncated=True), asks(0, 4), asks(1, 5, 2)],
        [asks(0, 6, reward=9), asks(1, 7, 3)],
        autoreset_mode=AutoresetMode.NEXT_STEP,
    )
    assert seen(env.step([[1], [2]])) == [[3, 5], [1, 2], [False, False], [True, False]]
    assert seen(env.step([[3], [4]])) == [[6, 7], [0, 3], [False, False], [False, False]]
    assert script.sent()[1] == [[0], [4]]


def test_next_step_mode_loses_nothing_when_all_of_a_players_rows_end_at_once(scripted):
    env, script = started(
        scripted, [asks(0)], [ends(0, 3, 1), asks(0, 4)], autoreset_mode="NextStep"
    )
    assert seen(env.step([[1]])) == [[3], [1], [True], [False]]
    assert seen(env.step([[2]])) == [[4], [0], [False], [False]]
    assert script.sent() == [[[1]]]


def test_reset_sends_nothing_when_unity_has_just_ended_every_episode(scripted):
    env, script = started(scripted, BOTH, [ends(0, reward=1), ends(1), asks(0, 3), asks(1, 4)])
    observations, rewards, *_ = env.step([[0], [0]])
    observations[:] = -1  # the caller's own
    assert env.reset()[0].ravel().tolist() == [3, 4]
    assert rewards.tolist() == [1, 0]
    assert "reset" not in script.sent()


def test_rows_run_player_after_player_and_each_gets_its_own_actions(scripted):
    script = scripted([BOTH, [ends(1, 9), *BOTH]])
    with UnityVectorEnv("scene", 3, expected_agents=2, seed=5) as env:
        env.reset()
        _, _, terminated, _, info = env.step(np.arange(6).reshape(6, 1))
    assert terminated.tolist() == info["_final_obs"].tolist() == [False, True] * 3
    sent = [player.replies[0].actions["Agent?team=0"] for player in script.players]
    assert sent == [[[0], [1]], [[2], [3]], [[4], [5]]]
    seeds = [player.seed for player in script.players]
    assert (seeds[0], len(set(seeds))) == (5, 3)
    assert all(player.closed for player in script.players)


def test_teams_share_rows_and_the_keys_of_the_lowest(scripted):
    def sensors(colour, value):
        return [floats([value], f"{colour}_front"), floats([value, 0], f"{colour}_back")]

    scripted(
        [
            [
                asks(0, sensors("red", 1), key="Ball?team=1"),
                asks(1, sensors("blue", 2), key="Ball?team=0"),
            ]
        ]
    )
    with UnityVectorEnv("scene", expected_agents=2) as env:
        observations, _ = env.reset()
    assert list(observations) == list(env.single_observation_space) == ["blue_front", "blue_back"]
    assert observations["blue_front"].ravel().tolist() == [1, 2]


def test_behaviors_with_different_spaces_are_an_error_that_lists_the_choices(scripted):
    scripted(
        [[asks(0, key="Striker"), asks(1, key="Goalie")]] * 3, by_key={"Goalie": {"continuous": 2}}
    )
    with pytest.raises(
        SceneError, match=r"(?s)behavior='Striker'.*behavior='Goalie'.* 2 continuous"
    ):
        UnityVectorEnv("scene")


def test_a_step_that_was_begun_can_be_given_up_by_a_reset(scripted):
    env, script = started(scripted, BOTH, [ends(0, 5, 1), *BOTH], [asks(0, 3), asks(1, 4)], BOTH)
    env.step_async([[0], [0]])
    with pytest.raises(ValueError, match="under way"):
        env.step_async([[0], [0]])
    assert env.reset()[0].ravel().tolist() == [3, 4]
    assert not env.step([[0], [0]])[2].any()
    assert script.sent()[1] == "reset"


def test_info_has_the_same_keys_at_a_reset_and_a_step(scripted):
    scripted([[asks(0, forbidden=(0, 1, 0, 1, 0))]] * 2, continuous=0, branches=(3, 2))
    with UnityVectorEnv("scene", expected_agents=1) as env:
        infos = env.reset()[1], env.step([[1, 0]])[4]
        assert env.action_masks().tolist() == [[True, False, True, False, True]]
    names = {"action_mask", "group_reward", "deciding", "restarted"}
    assert infos[0].keys() == infos[1].keys() == names | {f"_{name}" for name in names}
    np.testing.assert_array_equal(infos[1]["action_mask"], np.int8([[1, 0, 1, 0, 1]]), strict=True)


def test_a_row_is_described_with_the_slot_and_group_that_a_policy_sees(scripted):
    scripted([[asks(7, key="Ball?team=1", group=3), asks(8, key="Ball?team=0")]])
    with UnityVectorEnv("scene", 2, expected_agents=2) as env:
        assert list(map(env.describe, range(4))) == [
            ("Ball", 1, 6, 0),
            ("Ball", 0, 0, 2),
            ("Ball", 1, 7, 1),
            ("Ball", 0, 0, 3),
        ]
        with pytest.raises(ValueError, match="rows are 0 to 3"):
            env.describe(4)


def test_with_idle_rows_the_opening_moves_of_agents_with_new_ids_are_shown(scripted):
    games = [[asks(0, 1)], [asks(1, 2)], [ends(0), ends(1), asks(2, 3)], [asks(3, 4)], [asks(2, 5)]]
    script = scripted(games)
    env = UnityVectorEnv("scene", expected_agents=2, idle="repeat")
    env.reset()
    steps = [env.step([[7], [8]]) for _ in range(3)]
    assert [step[4]["deciding"].tolist() for step in steps] == [[1, 0], [0, 1], [1, 0]]
    assert [seen(step)[0] for step in steps] == [[3, 2], [3, 4], [5, 4]]
    assert script.sent()[1:] == [[[8]], [[7]], [[8]]]


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
@pytest.mark.parametrize("survivor", ["Agent?team=0", "Hidden"])
def test_with_idle_rows_the_end_of_an_agent_that_never_returns_arrives(scripted, mode, survivor):
    alone = [asks(0, key=survivor)]
    script = scripted([[*alone, asks(1, 2)], [*alone, ends(1, 3, -1)], *[alone] * 20])
    rows, policies = 1 + (survivor != "Hidden"), {"Hidden": lambda batch: [[0]]}
    options = {"behavior": "Agent", "policies": policies, "autoreset_mode": mode}
    env = UnityVectorEnv("scene", expected_agents=rows, idle="repeat", **options)
    env.reset()
    while not (step := env.step(np.zeros((rows, 1))))[2].any():
        assert not step[1].any()
    observations, rewards, terminated, _, info = step
    assert (rewards[-1], terminated[-1], info["deciding"][-1]) == (-1, True, False)
    assert info.get("final_obs", observations)[-1].item() == 3
    assert len(script.replies) == 6
    for _ in range(10 * (rows - 1)):
        assert not any(map(np.any, env.step(np.zeros((rows, 1)))[1:4]))


def test_a_row_that_has_not_decided_since_the_census_is_not_shown_as_deciding(scripted):
    def turns():
        while True:
            if not (yield [asks(0, 1)]).is_reset:
                yield [asks(1, 2)]

    scripted(turns)
    with UnityVectorEnv("scene", idle="repeat") as env:
        assert env.reset()[1]["deciding"].tolist() == [True, False]

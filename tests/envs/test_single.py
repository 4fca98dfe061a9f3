"""UnityEnv: steps, endings and resets."""

import gymnasium
import numpy as np
import pytest

from tests.scripted import asks, ends, floats
from unity_gym import UnityEnv
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError, SceneError, UnityWarning

OTHER = "Other?team=0"


def seen(result):
    observation, *rest, _ = result
    return observation.item(), *rest


def test_the_first_reset_returns_the_first_tick_and_sends_nothing(scripted):
    script = scripted([[asks(0, 1, reward=5)]])
    with UnityEnv("scene") as env:
        observation, info = env.reset()
    assert observation.tolist() == [1]
    assert info == {"group_reward": 0, "deciding": True, "restarted": False}
    assert script.sent() == []


@pytest.mark.parametrize("truncated", [False, True])
def test_an_ending_in_the_tick_of_the_next_decision_keeps_both(scripted, truncated):
    script = scripted(
        [[asks(0, 1)], [ends(0, 2, 1.0, truncated=truncated), asks(0, 3, 9)], [asks(0, 4, 2)]]
    )
    with UnityEnv("scene") as env:
        env.reset()
        assert seen(env.step([0.5])) == (2, 1, not truncated, truncated)
        assert env.reset()[0].item() == 3
        assert seen(env.step([-7])) == (4, 2, False, False)
    assert script.sent() == [[[0.5]], [[-7]]]


def test_reset_after_an_ending_reads_on_to_the_next_episode_under_a_new_id(scripted):
    script = scripted([[asks(0)], [ends(0, 2)], [asks(1, 3)]])
    with UnityEnv("scene") as env:
        env.reset()
        env.step([1])
        assert script.sent() == [[[1]]]
        assert env.reset()[0].item() == 3
    assert script.sent() == [[[1]], None]


def test_the_group_reward_is_part_of_the_reward(scripted):
    scripted(
        [
            [asks(0)],
            [asks(0, reward=0, group=1, group_reward=1)],
            [ends(0, reward=2, group_reward=-1)],
        ]
    )
    with UnityEnv("scene") as env:
        env.reset()
        results = [env.step([0]) for _ in range(2)]
    assert [(result[1], result[4]["group_reward"]) for result in results] == [(1, 1), (1, -1)]


def test_a_stale_ending_and_reward_after_a_reset_never_surface(scripted):
    script = scripted([[asks(0)], [asks(0)], [ends(0, 7, 5), asks(0, 8, 3)], [asks(0, 9, 1)]])
    with UnityEnv("scene") as env:
        env.reset()
        env.step([0])
        assert env.reset()[0].item() == 8
        assert seen(env.step([0])) == (9, 1, False, False)
    assert script.sent()[1] == "reset"


def test_reset_waits_for_a_late_behavior_and_follows_an_agent_into_it(scripted):
    other = [asks(0, key=OTHER)]
    script = scripted([[], other, other, [ends(0, key=OTHER), asks(0, 5)], [ends(0, 6, 1)]])
    with pytest.warns(UnityWarning, match="'Other.team=0' are not chosen by behavior=") as caught:
        env = UnityEnv("scene", behavior="Agent")
    assert len(caught) == 1
    assert env.reset()[0].item() == 5
    assert seen(env.step([1])) == (6, 1, True, False)
    assert script.sent(OTHER) == [None, [[0]], [[0]], None]


def test_a_behavior_that_never_appears_is_an_error_that_lists_the_choices(scripted):
    scripted([[asks(0)]] * 1100)
    with pytest.raises(SceneError, match=r"behaviors are \['Agent.team=0'\]"):
        UnityEnv("scene", behavior="Agnet")


@pytest.mark.parametrize(
    ("options", "reset_options"),
    [({"scene_reset": "always"}, None), ({}, {"parameters": {"a": 1}})],
)
def test_the_scene_is_reset_after_an_ending_when_asked_to(scripted, options, reset_options):
    script = scripted([[asks(0)], [ends(0), asks(0, 1)], [asks(0, 2)]])
    with UnityEnv("scene", **options) as env:
        env.reset()
        env.step([0])
        assert env.reset(options=reset_options)[0].item() == 2
    assert script.sent()[-1] == "reset"


def test_a_second_reset_in_a_row_resets_the_scene(scripted):
    script = scripted([[asks(0, 1)], [asks(0, 2)]])
    with UnityEnv("scene") as env:
        assert [env.reset()[0].item() for _ in range(2)] == [1, 2]
    assert script.sent() == ["reset"]


def test_relaunch_mode_starts_a_player_with_a_new_seed_in_place_of_each_reset(scripted):
    script = scripted([[asks(0, 1)], [asks(0, 2)]])
    with UnityEnv("scene", scene_reset="relaunch", seed=3) as env:
        for _ in range(3):
            assert env.reset()[0].item() == 1
            env.step([0])
    assert len({player.seed for player in script.players}) == len(script.players) == 3
    assert not any(reply.is_reset for player in script.players for reply in player.replies)


def test_a_game_that_does_not_restart_its_agent_names_the_way_out(scripted):
    scripted([[asks(0)], [ends(0)]])
    with UnityEnv("scene", timeout=0.05) as env:
        env.reset()
        env.step([0])
        with pytest.raises(PlayerTimeoutError, match='scene_reset="always"'):
            env.reset()


def test_a_step_does_not_wait_for_ever_while_other_agents_play_on(scripted):
    def ticks():
        yield [asks(0)]
        while True:
            yield [asks(1, key=OTHER)]

    scripted(ticks)
    with UnityEnv(
        "scene", behavior="Agent", policies={"Other": lambda b: [[0]]}, timeout=0.05
    ) as env:
        env.reset()
        with pytest.raises(SceneError, match="did not request a decision"):
            env.step([0])


def test_several_agents_are_an_error_that_shows_the_line_to_write(scripted):
    script = scripted([[asks(0), asks(1)]])
    with pytest.raises(SceneError, match=r"(?s)has 2.*UnityVectorEnv\('.*scene'\).*make_vec_env"):
        UnityEnv("scene")
    assert script.players[0].closed


def test_agents_that_come_with_the_second_tick_are_the_same_error(scripted):
    scripted([[asks(0)], [asks(number) for number in range(9)]])
    with UnityEnv("scene") as env:
        env.reset()
        with pytest.raises(SceneError, match="has 9"):
            env.step([0])


def test_stepping_outside_an_episode_is_the_callers_mistake(scripted):
    script = scripted([[asks(0)], [ends(0), asks(0)]])
    env = UnityEnv("scene")
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0])
    env.reset()
    env.step([0])
    with pytest.raises(ValueError, match="episode has ended"):
        env.step([0])
    env.close()
    env.close()
    for call in (env.reset, lambda: env.step([0])):
        with pytest.raises(ValueError, match="closed"):
            call()
    assert len(script.replies) == 1


def test_reset_replaces_a_player_that_died(scripted):
    script = scripted([[asks(0, 1)], ConnectionResetError()])
    with UnityEnv("scene") as env:
        env.reset()
        with pytest.raises(PlayerExitedError):
            env.step([0])
        assert env.reset()[0].item() == 1
        assert [player.closed for player in script.players] == [True, False]


def test_nan_is_passed_on_with_one_warning(scripted):
    broken = [floats([1], "fine"), floats([2, np.nan], "speed")]
    scripted(
        [[asks(0, [floats([1], "fine"), floats([2, np.inf], "speed")])], *[[asks(0, broken)]] * 2]
    )
    with UnityEnv("scene") as env:
        env.reset()
        with pytest.warns(
            UnityWarning, match="'speed' of 'Agent.team=0' sent NaN for slot 0"
        ) as caught:
            observations = [env.step([0])[0] for _ in range(2)]
    assert len(caught) == 1
    assert np.isnan(observations[1]["speed"]).tolist() == [False, True]

"""UnityGroupEnv, on scenes that are written tick by tick."""

import itertools
import pickle

import numpy as np
import pytest
from gymnasium import spaces

from tests.scripted import KEY, asks, ends, floats
from unity_gym import AgentIdentity, UnityGroupEnv
from unity_gym.errors import SceneError, UnityWarning

RIVAL = "Agent?team=1"


def started(scripted, ticks, players=1, actions=None, **options):
    script = scripted(ticks, **actions or {})
    options.setdefault("expected_agents", len(ticks[0]) if isinstance(ticks, list) else 2)
    env = UnityGroupEnv("scene", players, **options)
    env.reset()
    return env, script


def step(env):
    """Send each member its place plus one, and return the result as lists, by name."""
    places = np.arange(1, env.num_envs * env.max_members + 1)
    observation, reward, terminated, truncated, info = env.step(
        places.reshape(env.action_space.shape)
    )
    assert observation in env.observation_space
    shown = {"sees": observation["agents"][..., 0], "alive": observation["alive"], **info}
    shown |= {"reward": reward, "terminated": terminated, "truncated": truncated}
    shown["finals"] = [o and o["agents"][:, 0].tolist() for o in info.get("final_obs", ())]
    return {
        key: value.tolist() if hasattr(value, "tolist") else value for key, value in shown.items()
    }


def member(agent_id, group=1, group_reward=0, reward=0, sees=None, **more):
    return asks(
        agent_id, sees or agent_id + 10, reward, group=group, group_reward=group_reward, **more
    )


def falls(agent_id, group=1, group_reward=0, reward=0, **more):
    return ends(agent_id, agent_id + 20, reward, group=group, group_reward=group_reward, **more)


PAIR = [member(0), member(1)]


def test_smaller_groups_are_padded_and_absent_members_actions_are_ignored(scripted):
    tick = [member(0, 5), member(1, 7), member(2, 7)]
    env, script = started(scripted, [tick] * 3)

    assert step(env)["sees"] == [[10, 0], [11, 12]]
    env.step([[[1], [np.nan]], [[3], [4]]])
    assert script.sent() == [[[1], [3], [4]]] * 2
    assert env.describe(1, 1) == AgentIdentity("Agent", 0, 7, 2)
    assert env.describe(0, 1) == AgentIdentity("Agent", 0, 5, -1)


def test_players_with_groups_of_other_sizes_share_one_width(scripted):
    def scene():
        return itertools.repeat([member(n) for n in range(next(sizes))])

    sizes = iter([1, 3])
    env, script = started(scripted, lambda: (t for t in scene()), players=2, expected_agents=1)

    assert step(env)["alive"] == [[True, False, False], [True, True, True]]
    assert [player.replies[-1].actions[KEY] for player in script.players] == [
        [[1]],
        [[4], [5], [6]],
    ]
    assert env.describe(0).group != env.describe(1).group


def test_what_a_group_earns_after_a_fall_stays_in_its_episode(scripted):
    ticks = [PAIR, [falls(0, 1, 0.5, -1)], [member(1, 1, 2, 0.25)], [falls(1, 1, 8)], PAIR]
    env, _ = started(scripted, ticks)

    first, second = step(env), step(env)

    assert (first["alive"], first["sees"]) == ([[False, True]], [[0, 11]])
    assert (first["group_reward"], first["agent_rewards"]) == ([2], [[-1, 0.25]])
    assert (first["reward"], first["terminated"]) == ([1.25], [False])
    assert (second["reward"], second["terminated"], second["finals"]) == ([8], [True], [[0, 21]])
    assert second["final_obs"][0]["alive"].tolist() == [False, True]
    assert second["final_info"]["group_reward"].tolist() == [8]
    assert (second["sees"], second["agent_starts"]) == ([[10, 11]], [[True, True]])


@pytest.mark.parametrize("first", [0, 1])
def test_one_that_falls_just_before_the_groups_last_reward_does_not_hide_it(scripted, first):
    env, _ = started(scripted, [PAIR, [falls(first, 1, 3), falls(1 - first, 1, 1)], PAIR])
    assert step(env)["group_reward"] == [1]


@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=2)))
def test_an_episode_is_truncated_only_if_all_its_last_members_were(scripted, flags):
    last = [falls(n, truncated=flag) for n, flag in enumerate(flags)]
    shown = step(started(scripted, [PAIR, last + PAIR])[0])
    assert (shown["truncated"], shown["terminated"]) == ([all(flags)], [not all(flags)])


def test_one_that_returns_between_rounds_gets_the_no_op_and_then_its_column(scripted):
    ticks = [
        PAIR,
        [falls(0)],
        [member(5, reward=9)],
        [member(1, 1, 4), member(5, 1, 1, 9)],
        PAIR[1:],
    ]
    env, script = started(scripted, ticks)

    shown = step(env)

    assert (shown["sees"], shown["agent_starts"]) == ([[15, 11]], [[True, False]])
    assert (shown["reward"], shown["terminated"]) == ([4], [False])
    assert script.sent() == [[[1], [2]], None, [[0]]]


def test_members_that_return_together_get_their_columns_in_the_games_order(scripted):
    trio = [member(n) for n in range(3)]
    ticks = [trio, [falls(2)], [falls(0)], [member(8), member(1), member(7)]]
    assert step(started(scripted, ticks)[0])["sees"] == [[17, 11, 18]]


def test_a_new_group_takes_its_teams_longest_vacant_row(scripted):
    first = [member(0, 1), member(1, 2), member(2, 3, key=RIVAL), member(3, 4)]
    back = [member(2, 9, key=RIVAL), member(3, 4), member(1, 7), member(0, 8)]
    ticks = [first, [falls(2, 3, key=RIVAL), falls(3, 4)], [falls(1, 2)], [falls(0, 1)], back]
    env, _ = started(scripted, ticks)

    assert step(env)["terminated"] == [True] * 4
    assert [env.describe(row)[1:3] for row in range(4)] == [(0, 8), (0, 7), (0, 4), (1, 9)]


def test_a_group_that_stays_away_is_absent_and_ends_once(scripted):
    both = [member(0, 1), member(1, 2)]
    env, _ = started(scripted, [both, [falls(0, 1, 2), both[1]], both[1:], both])

    shown = [step(env) for _ in range(3)]

    assert [each["alive"][0] for each in shown] == [[False], [False], [True]]
    assert [each["terminated"][0] for each in shown] == [True, False, False]
    assert [each["reward"][0] for each in shown] == [2, 0, 0]


def test_a_group_that_comes_late_has_no_row_and_gets_the_no_op(scripted):
    more = [*PAIR, member(2, 2)]
    env, script = started(scripted, [PAIR, more, more[2:], more])
    with pytest.warns(UnityWarning, match="A group came after"):
        step(env)
    step(env)
    assert script.sent() == [[[1], [2]], [[1], [2], [0]], [[0]]]


def test_agents_without_groups_have_a_row_for_each_team(scripted):
    tick = [asks(0, 1), asks(1, 2), asks(2, 3, key=RIVAL)]
    env, _ = started(scripted, [tick, [ends(0, 4, 1), ends(1, 5, 2), *tick]])

    shown = step(env)

    assert (shown["sees"], shown["finals"]) == ([[1, 2], [3, 0]], [[4, 5], None])
    assert (shown["reward"], shown["terminated"]) == ([3, 0], [True, False])


@pytest.mark.parametrize(
    ("ticks", "complaint"),
    [
        ([[asks(0), asks(1)], [ends(0), asks(0), asks(1)]], "do not end together.*UnityVectorEnv"),
        ([PAIR, [*PAIR, member(2)]], "grown to 3 members.*max_members="),
        ([PAIR, PAIR[:1]], 'Only 1 of the scene\'s 2 agents.*idle="repeat"'),
        ([PAIR, [member(0), member(1, 2)]], "from group 1 to group 2"),
        ([[member(0), asks(1, [floats([1, 2])], key=RIVAL)]], "different spaces"),
    ],
)
def test_a_scene_that_does_not_fit_says_why(scripted, ticks, complaint):
    with pytest.raises(SceneError, match=complaint):
        step(started(scripted, ticks)[0])


def test_a_game_of_turns_is_refused_as_the_env_is_made(scripted):
    scripted(itertools.cycle([[member(0)], [member(1)]]))
    with pytest.raises(SceneError, match="Only 1 of the scene's 2 agents"):
        UnityGroupEnv("scene")


def test_max_members_leaves_room_for_a_group_to_grow(scripted):
    env, _ = started(scripted, [PAIR, [member(2)], [*PAIR, member(2)]], max_members=4)
    assert step(env)["sees"] == [[10, 11, 12, 0]]


def test_idle_members_repeat_themselves_and_a_groups_reward_counts_once(scripted):
    turns = [[member(0, 1, 1, sees=5)], [member(1, 1, 3)], [member(0, 1, 6)]]
    env, script = started(
        scripted, [PAIR, *turns, [falls(0, 1, 8), falls(1, 1, 12), member(1)]], idle="repeat"
    )

    shown = [step(env) for _ in range(4)]

    assert [each["sees"] for each in shown] == [[[5, 11]], [[5, 11]], [[10, 11]], [[0, 11]]]
    assert [each["deciding"][0] for each in shown[:2]] == [[True, False], [False, True]]
    assert [each["reward"] for each in shown] == [[1], [0], [6], [8]]
    assert script.sent() == [[[1], [2]], [[1]], [[2]], [[1]]]


def test_places_follow_when_two_rows_are_widened(scripted):
    def scene():
        size = next(sizes)
        return itertools.repeat([member(n, 1 + n // size) for n in range(2 * size)])

    sizes = iter([1, 2])
    env, script = started(scripted, lambda: (t for t in scene()), players=2)

    assert step(env)["sees"] == [[10, 0], [11, 0], [10, 11], [12, 13]]
    assert [player.replies[-1].actions[KEY] for player in script.players] == [
        [[1], [3]],
        [[5], [6], [7], [8]],
    ]


def test_a_reward_after_quiet_steps_counts_once_whoever_reports_it_first(scripted):
    turns = [[member(1, 1, 3)], [member(0, 1, 3)], PAIR, [member(0, 1, 2)], [member(1, 1, 2)], PAIR]
    env, _ = started(scripted, [PAIR] * 5 + turns, idle="repeat")

    assert [step(env)["reward"][0] for _ in range(10)] == [0, 0, 0, 0, 0, 3, 0, 2, 0, 0]


def test_a_move_to_another_group_is_noticed_after_quiet_steps(scripted):
    env, _ = started(scripted, [PAIR] * 3 + [[member(0), member(1, 2)]])
    step(env), step(env)

    with pytest.raises(SceneError, match="moved from group 1 to group 2"):
        step(env)


def test_a_restart_truncates_the_rows_that_had_not_ended(scripted):
    def scene():
        tick = [*PAIR, member(2, 2)]
        yield tick
        if next(launches) == 0:
            yield [falls(0, 1, 0, 4), falls(2, 2, 1)]
            yield ConnectionError()
        while True:
            yield tick

    launches = itertools.count()
    env, _ = started(scripted, scene, expected_agents=3, max_restarts=1)
    with pytest.warns(UnityWarning, match="restarted"):
        shown = step(env)

    assert (shown["truncated"], shown["terminated"]) == ([True, False], [False, True])
    assert (shown["finals"], shown["reward"]) == ([[0, 11], [22, 0]], [4, 1])
    assert shown["restarted"] == [True, True]
    assert shown["agent_starts"] == shown["alive"] == [[True, True], [True, False]]
    assert step(env)["restarted"] == [False, False]


def test_a_policy_plays_the_other_team_once_for_all_players(scripted):
    def policy(batch):
        calls.append(batch.players.tolist())
        return batch.observations

    calls, tick = [], [*PAIR, member(2, 2, key=RIVAL)]
    options = {"behavior": KEY, "policies": {RIVAL: policy}, "expected_agents": 2}
    env, script = started(scripted, [tick] * 2, players=2, **options)

    assert step(env)["sees"] == [[10, 11]] * 2
    assert (calls, script.sent(RIVAL)) == ([[0, 1]], [[[12]]])


def test_hybrid_actions_and_masks(scripted):
    tick = [member(0, forbidden=(1, 0, 0, 0, 1)), member(1, 2), member(2, 2)]
    env, script = started(scripted, [tick] * 2, actions={"branches": (2, 3)})
    choices = spaces.MultiDiscrete([[2, 3]] * 2)
    assert env.single_action_space["discrete"] == choices
    assert env.action_masks()[0].tolist() == [[False, True, True, True, False], [True] * 5]

    discrete = [[[1, 1], [-1, 9]], [[0, 2], [1, 0]]]
    with pytest.raises(ValueError, match="Hybrid actions are a dict"):
        env.step(discrete)
    with pytest.raises(ValueError, match=r"shape \(2, 2, 1\).*got shape \(2, 1\)"):
        env.step({"continuous": np.ones((2, 1)), "discrete": discrete})
    env.step({"continuous": np.ones((2, 2, 1)), "discrete": discrete})
    assert script.sent() == [[[1, 1, 1], [1, 0, 2], [1, 1, 0]]]


@pytest.mark.slow
def test_cameras_rendering_seeds_and_pickles():
    def play(env):
        env.reset(seed=4)
        env.action_space.seed(0)
        return [env.step(env.action_space.sample())[0] for _ in range(5)]

    with UnityGroupEnv("builtin:teams", num_areas=2, render_mode="rgb_array") as env:
        first = play(env)
        cameras = first[-1]["agents"]["camera"]
        assert (cameras.shape, cameras.dtype) == ((4, 2, 42, 42, 3), np.uint8)
        np.testing.assert_array_equal(env.render(), cameras[:, 0])
        with pickle.loads(pickle.dumps(env)) as copy:
            np.testing.assert_equal(play(copy), first)

"""The rules of the parallel and AEC envs, on scenes that are written tick by tick."""

import itertools
import pickle

import numpy as np
import pettingzoo
import pytest

import unity_gym
from tests.scripted import KEY, asks, ends, floats
from unity_gym import UnityAECEnv, UnityParallelEnv
from unity_gym.errors import SceneError, UnityWarning

RED, BLUE = "Player?team=0", "Player?team=1"
BOTH = pytest.mark.parametrize("kind", [UnityParallelEnv, UnityAECEnv])


def step(env, **chosen):
    """Return each name's observation, reward and state after a step."""
    seen, rewards, terminated, truncated, infos = env.step(
        chosen or {name: [0.5] for name in env.agents}
    )
    assert seen.keys() == rewards.keys() == terminated.keys() == truncated.keys() == infos.keys()
    states = {
        name: ["idle", "asks", "terminated", None, "truncated"][
            info["deciding"] + 2 * terminated[name] + 4 * truncated[name]
        ]
        for name, info in infos.items()
    }
    return {name: (seen[name].item(), rewards[name], states[name]) for name in seen}


def test_continuous_actions_arrive_as_they_were_given(scripted):
    script = scripted([[asks(4), asks(2)]] * 2, continuous=2)
    env = UnityParallelEnv("scene")
    env.reset()
    env.step({"Agent_1": np.array([0.5, -0.7]), "Agent_0": [0.7, -0.4]})
    assert script.sent() == [np.float32([[0.7, -0.4], [0.5, -0.7]]).tolist()]


def test_an_ending_that_shares_a_tick_with_the_next_decision_is_kept(scripted):
    ticks = [[asks(0), asks(1)], [ends(0, 1, 1.0), asks(0, 2), asks(1, 3, 0.5, group_reward=2)]]
    scripted(ticks)
    env = UnityParallelEnv("scene", respawn="join")
    env.reset()
    assert step(env) == {
        "Agent_0": (1, 1, "terminated"),
        "Agent_1": (3, 2.5, "asks"),
        "Agent_2": (2, 0, "asks"),
    }
    assert env.agents == ["Agent_1", "Agent_2"]
    assert env.describe("Agent_2").slot == 0


def test_an_agent_that_dies_is_reported_once_and_its_successor_follows_the_policy(scripted):
    script = scripted(
        [
            [asks(0), asks(1)],
            [ends(0, 1, -1)],
            [asks(7)],
            [asks(1, 2)],
            [ends(1, 3, 1, truncated=True)],
            [asks(7, 4), asks(1, 5)],
        ]
    )
    env = UnityParallelEnv("scene", policies={"Agent": lambda batch: [[9]] * len(batch)})
    env.reset()
    assert step(env) == {"Agent_0": (1, -1, "terminated"), "Agent_1": (2, 0, "asks")}
    assert step(env, Agent_0=[3], Agent_1=[4]) == {"Agent_1": (3, 1, "truncated")}
    assert env.agents == []
    assert env.step({}) == ({}, {}, {}, {}, {})
    assert {name: seen.item() for name, seen in env.reset()[0].items()} == {
        "Agent_0": 4,
        "Agent_1": 5,
    }
    assert script.sent() == [[[0.5], [0.5]], None, [[9]], [[4]], "reset"]


def test_a_newcomer_in_the_last_tick_opens_the_next_episode_with_no_reset(scripted):
    script = scripted([[asks(0)], [ends(0, 1), asks(5, 2, key="Other?team=0")]])
    env = UnityParallelEnv("scene")
    env.reset()
    assert step(env) == {"Agent_0": (1, 0, "terminated")}
    assert list(env.reset()[0]) == ["Other_1"]
    assert "reset" not in script.sent()


def test_an_agent_that_does_not_ask_repeats_itself_and_its_action_is_ignored(scripted):
    script = scripted([[asks(0, 1), asks(1, 2)], [asks(0, 3, 1)], [asks(1, 4, 2)]])
    env = UnityParallelEnv("scene")
    observations, _ = env.reset()
    observations["Agent_1"][:] = -1  # the caller's own
    assert step(env) == {"Agent_0": (3, 1, "asks"), "Agent_1": (2, 0, "idle")}
    assert step(env, Agent_0=[1], Agent_1="anything") == {
        "Agent_0": (3, 0, "idle"),
        "Agent_1": (4, 2, "asks"),
    }
    assert script.sent()[-1] == [[1]]


def test_teams_are_named_from_the_keys_and_share_their_spaces(scripted):
    red = asks(30, [floats([0], "red"), floats([0], "ray")], key=RED, group=4)
    blue = asks(10, [floats([0], "blue"), floats([0], "ray")], key=BLUE, group=5)
    scripted([[red], [blue]], keys=(RED, BLUE))
    env = UnityParallelEnv("scene")
    assert env.possible_agents == ["Player_team0_0"]
    env.reset()
    observations, *_ = env.step({"Player_team0_0": [0]})
    first, second = env.possible_agents
    assert env.describe(second) == ("Player", 1, 5, 1)
    assert env.observation_space(first) is env.observation_space(second)
    assert env.action_space(first) is env.action_space(second)
    assert list(observations["Player_team1_1"]) == ["red", "ray"]


def test_a_prefix_stays_when_a_team_comes_late_and_never_clashes(scripted):
    scripted([[asks(0, key=RED)], [asks(1, key=BLUE), asks(2, key="Player_team1?team=0")]])
    env = UnityParallelEnv("scene")
    env.reset()
    assert list(step(env)) == ["Player_0", "Player_team1_1", "Player_team1__2"]


@pytest.mark.parametrize(
    ("actions", "complaint"),
    [
        ({"Agent_0": [0]}, "'Agent_1' requested a decision"),
        ({"Agent_0": [0], "Agent_1": [0], "Agent_9": [0]}, "ever been called 'Agent_9'"),
        ({"Agent_0": [0], "Agent_1": [0, 0]}, "'Agent_1'.*shape"),
        ({"Agent_0": [np.nan], "Agent_1": [0]}, "'Agent_0'.*NaN"),
    ],
)
def test_a_mistake_names_the_agent_and_sends_nothing(scripted, actions, complaint):
    script = scripted([[asks(0), asks(1)]] * 2)
    env = UnityParallelEnv("scene")
    env.reset()
    with pytest.raises(ValueError, match=complaint):
        env.step(actions)
    assert script.sent() == []
    assert list(step(env)) == ["Agent_0", "Agent_1"]


def test_aec_keeps_the_turn_after_a_mistake_and_copies_each_action(scripted):
    script = scripted([[asks(0), asks(1)]] * 2)
    env = UnityAECEnv("scene")
    with pytest.raises(ValueError, match="reset"):
        env.step([0])
    env.reset()
    with pytest.raises(ValueError, match="'Agent_0' requested"):
        env.step(None)
    action = np.zeros(1, np.float32)
    for value in (1, 2):
        action[:] = value
        env.step(action)
    assert script.sent() == [[[1], [2]]]


@BOTH
@pytest.mark.parametrize(
    ("spec", "options", "sample"),
    [
        ({"continuous": 0, "branches": (5,)}, {}, 2),
        ({"continuous": 0, "branches": (3, 2)}, {}, [2, 1]),
        ({"continuous": 0, "branches": (3, 2)}, {"flatten_branches": True}, 5),
        ({"continuous": 1, "branches": (3, 2)}, {}, [2, 1]),
    ],
)
def test_masks_allow_what_unity_allows_in_both_formats(scripted, kind, spec, options, sample):
    forbidden = (1, 1, 0, 1, len(spec["branches"]) == 1)
    scripted([[asks(0, forbidden=forbidden)]], **spec)

    def mask_of(env):
        outcome = env.reset()
        return (outcome[1] if outcome else env.infos)["Agent_0"]["action_mask"]

    env = kind("scene", **options)
    action = env.action_space("Agent_0").sample(mask_of(env))
    assert np.array_equal(action["discrete"] if spec["continuous"] else action, sample)
    flat = mask_of(kind("scene", mask_format="flat", **options))
    assert flat.dtype == np.int8
    assert flat.tolist() == ([0] * 5 + [1] if options else [1 - flag for flag in forbidden])


def test_hybrid_actions_reach_their_own_agents(scripted):
    script = scripted([[asks(0), asks(1)]] * 2, continuous=1, branches=(3, 2))
    env = UnityParallelEnv("scene")
    env.reset()
    env.step({f"Agent_{n}": {"continuous": [n + 0.5], "discrete": [2, n]} for n in (1, 0)})
    assert script.sent() == [[[0.5, 2, 0], [1.5, 2, 1]]]


def test_max_cycles_truncates_the_live_and_admits_nobody(scripted):
    scripted([[asks(0), asks(1, 5), asks(2)], [ends(0, 1, 1), asks(0), asks(2, 2, 3)]])
    env = UnityParallelEnv("scene", respawn="join")
    env.max_cycles = 1
    env.reset()
    assert step(env) == {
        "Agent_0": (1, 1, "terminated"),
        "Agent_1": (5, 0, "truncated"),
        "Agent_2": (2, 3, "truncated"),
    }
    with pytest.raises(ValueError, match="max_cycles must be at least 1"):
        env.max_cycles = 0


def test_a_silent_agent_is_truncated_and_the_scene_is_then_reset(scripted):
    script = scripted([[asks(0, 7), asks(1)], [ends(1)], [], [], [asks(0), asks(1)]])
    env = UnityParallelEnv("scene", max_silent_ticks=2)
    env.reset()
    assert step(env) == {"Agent_0": (7, 0, "truncated"), "Agent_1": (0, 0, "terminated")}
    assert list(env.reset()[0]) == ["Agent_0", "Agent_1"]
    assert script.sent()[-1] == "reset"


def test_no_step_waits_for_ever_while_others_keep_the_player_busy(scripted):
    def ticks():
        yield [asks(0), asks(1)]
        yield [ends(1)]
        while True:
            yield [asks(1)]

    scripted(ticks)
    env = UnityParallelEnv("scene", timeout=0.05)
    env.reset()
    with pytest.raises(SceneError, match="max_silent_ticks"):
        step(env)


def test_expected_agents_names_both_players_and_leaves_the_opening_move(scripted):
    def game():
        while True:
            for reports in ([asks(0, 1)], [asks(1, 2)], [ends(0), ends(1)]):
                if (yield reports).is_reset:
                    break

    script = scripted(game)
    env = UnityParallelEnv("scene", expected_agents=2)
    assert env.possible_agents == ["Agent_0", "Agent_1"]
    for _ in range(2):
        assert env.reset()[0] == {"Agent_0": [1]}
        step(env)
        step(env)
    assert script.sent() == [[[0]], "reset", [[0.5]], [[0.5]], None, [[0.5]], [[0.5]]]


def test_a_reset_waits_for_expected_agents_that_decide_together(scripted):
    def late_every_time():
        while True:
            reply = yield [asks(0, 1)]
            while not reply.is_reset:
                reply = yield [asks(0, 2), asks(1, 3)]

    scripted(late_every_time)
    with pytest.warns(UnityWarning, match="first decisions got the no-op"):
        env = UnityParallelEnv("scene", expected_agents=2)
    for _ in range(2):
        assert env.reset()[0] == {"Agent_0": [2], "Agent_1": [3]}


def test_a_reset_does_not_wait_for_an_agent_that_was_disabled(scripted):
    script = scripted([[asks(0), asks(1)], [ends(0), asks(1)], [asks(1)], [asks(1, 9)]])
    env = UnityParallelEnv("scene", expected_agents=2)
    env.reset()
    step(env)
    step(env)
    assert env.reset()[0] == {"Agent_1": [9]}
    assert script.sent()[-1] == "reset"


def after_reset(env):
    """Reset, and return what each agent sees."""
    result = env.reset()
    seen = result[0] if result else {name: env.observe(name) for name in env.agents}
    return {name: observation.item() for name, observation in seen.items()}


def play_to_the_end(env):
    while env.agents:
        if isinstance(env, UnityParallelEnv):
            step(env)
        else:
            env.step(None if any(env.last()[2:4]) else [0.5])


@BOTH
@pytest.mark.parametrize("scene_reset", ["when_needed", "always"])
@pytest.mark.parametrize("fallen", [[2], [1, 2]])
def test_a_reset_is_whole_when_fallen_agents_return_before_the_others(
    scripted, kind, scene_reset, fallen
):
    standing = [agent for agent in range(3) if agent not in fallen]
    last, early = [ends(agent) for agent in standing], [asks(10 + agent) for agent in fallen]
    scripted(
        [
            [asks(0), asks(1), asks(2)],
            [*map(ends, fallen), *map(asks, standing)],
            *([last, early] if scene_reset == "always" else [last + early]),
            [],
            [asks(agent + 10 * (agent in fallen), agent + 5) for agent in range(3)],
        ]
    )
    env = kind("scene", expected_agents=3, scene_reset=scene_reset)
    env.reset()
    play_to_the_end(env)
    with pytest.warns(UnityWarning, match="first decisions got the no-op"):
        assert after_reset(env) == {"Agent_0": 5, "Agent_1": 6, "Agent_2": 7}


@BOTH
def test_a_reset_is_whole_when_an_early_agent_ends_while_it_waits(scripted, kind):
    both = [asks(0, 5), asks(1, 6)]
    scripted([[asks(0), asks(1)], [asks(0)], [ends(0), asks(1)], both])
    env = kind("scene", expected_agents=2)
    env.reset()
    with pytest.warns(UnityWarning, match="first decisions got the no-op"):
        assert after_reset(env) == {"Agent_0": 5, "Agent_1": 6}


@BOTH
def test_an_agent_that_was_disabled_at_the_very_end_costs_one_round_once(scripted, kind):
    alone = [[asks(1, seen)] for seen in range(5, 8)]
    scripted([[asks(0), asks(1)], [ends(0), ends(1)], *alone[:2], [ends(1)], alone[2]])
    env = kind("scene", expected_agents=2)
    env.reset()
    play_to_the_end(env)
    with pytest.warns(UnityWarning, match="first decisions got the no-op"):
        assert after_reset(env) == {"Agent_1": 6}
    play_to_the_end(env)
    assert after_reset(env) == {"Agent_1": 7}


def test_a_hidden_team_follows_its_policy_or_is_named_in_a_warning(scripted):
    script = scripted([[asks(0, key=RED)], [asks(1, 3, key=BLUE)], [asks(0, 1, key=RED)]])
    batches = []
    policies = {BLUE: lambda batch: batches.append(batch) or batch.observations}
    env = UnityParallelEnv("scene", behavior=RED, policies=policies)
    env.reset()
    assert step(env) == {"Player_0": (1, 0, "asks")}
    assert script.sent(BLUE) == [None, [[3]]]
    assert (batches[0].slots.tolist(), batches[0].episode_starts.tolist()) == ([1], [True])
    env = UnityParallelEnv("scene", behavior=RED)
    env.reset()
    with pytest.warns(UnityWarning, match="team=1.*no-op"):
        step(env)


@BOTH
def test_a_copy_is_made_from_the_arguments(scripted, kind):
    script = scripted([[asks(0)]])
    copy = pickle.loads(pickle.dumps(kind("scene", seed=3, max_cycles=9, behavior=KEY)))
    assert (type(copy), copy.max_cycles) == (kind, 9)
    assert [player.seed for player in script.players] == [3, 3]


def test_the_factories_and_the_registry_give_the_right_class(scripted):
    scripted([[asks(0)]])
    assert type(unity_gym.env("scene")) is UnityAECEnv
    assert type(unity_gym.parallel_env("scene")) is UnityParallelEnv
    if hasattr(pettingzoo, "make"):
        kinds = {"aec": UnityAECEnv, "parallel": UnityParallelEnv}
        for kind, name in itertools.product(kinds, ("unity_gym:Unity-v0", "unity_gym/Unity-v0")):
            made = pettingzoo.make(kind, name, build="scene", max_cycles=4)
            assert (type(made), made.max_cycles) == (kinds[kind], 4)

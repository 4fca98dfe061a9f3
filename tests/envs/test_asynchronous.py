"""UnityAsyncEnv, on scenes that are written tick by tick."""

import dataclasses
import itertools
import pickle

import numpy as np
import pytest

from tests.scripted import KEY, asks, ends, floats
from unity_gym import AgentBatch, PolicyBatch, UnityAsyncEnv, UnityVectorEnv
from unity_gym.errors import PlayerExitedError, UnityWarning

RED, BLUE, OTHER = "Player?team=0", "Player?team=1", "Other?team=0"


def started(scripted, ticks, players=1, actions=None, **options):
    script = scripted(ticks, **actions or {})
    env = UnityAsyncEnv("scene", players, **options)
    env.async_reset()
    return env, script


def columns(batch, *names):
    return [np.ravel(getattr(batch, name)).tolist() for name in names]


def echo(batches):
    return {name: batch.observations for name, batch in batches.items() if len(batch)}


def test_rows_go_by_player_and_then_in_unitys_order(scripted):
    first = [asks(5, 1, key=BLUE, group=2), asks(3, 2, key=BLUE), asks(4, 3, key=RED, group=1)]
    env, script = started(scripted, [first] * 2, 2)
    (batch,) = env.recv().values()
    assert isinstance(batch, AgentBatch)
    assert isinstance(batch, PolicyBatch)
    assert columns(batch, "observations", "players", "teams", "slots", "groups") == [
        [1, 2, 3, 1, 2, 3],
        [0, 0, 0, 1, 1, 1],
        [1, 1, 0, 1, 1, 0],
        [0, 2, 4, 1, 3, 5],
        [4, 0, 2, 5, 0, 3],
    ]
    assert batch.episode_starts.all()
    env.send({"Player": np.arange(6).reshape(6, 1)})
    assert [player.replies[0].actions for player in script.players] == [
        {BLUE: [[0], [1]], RED: [[2]]},
        {BLUE: [[3], [4]], RED: [[5]]},
    ]


def test_an_end_alone_is_a_batch_with_no_rows(scripted):
    ticks = [
        [asks(0, 1, reward=9, group=3), asks(1)],
        [ends(0, 2, 1, group_reward=0.5), ends(1, 7, truncated=True)],
        [asks(0, 3)],
    ]
    env, script = started(scripted, ticks)
    batches = env.recv()
    assert columns(batches["Agent"], "rewards") == [[0, 0]]
    env.send(echo(batches))
    batch = env.recv()["Agent"]
    assert (len(batch), batch.observations.shape, len(batch.ended)) == (0, (0, 1), 2)
    names = "slots", "observations", "rewards", "group_rewards", "groups"
    assert columns(batch.ended, *names) == [[0, 1], [2, 7], [1.5, 0], [0.5, 0], [3, 0]]
    flags = columns(batch.ended, "terminated", "truncated", "restarted")
    assert flags == [[True, False], [False, True], [False, False]]
    env.send({"Agent": "is ignored"})
    batch = env.recv()["Agent"]
    assert (columns(batch, "slots", "episode_starts"), len(batch.ended)) == ([[0], [True]], 0)
    assert script.sent() == [[[1], [0]], None]


def test_a_slot_ends_in_one_behavior_and_starts_in_another_whose_spaces_are_new(scripted):
    ticks = [[asks(0)], [asks(0, [floats([1, 2])], key=OTHER), ends(0, 5, 1)]]
    env, _ = started(scripted, ticks)
    assert list(env.observation_spaces) == ["Agent"]
    env.send(echo(env.recv()))
    batches = env.recv()
    assert columns(batches["Agent"].ended, "slots", "rewards") == [[0], [1]]
    assert columns(batches["Other"], "slots", "episode_starts") == [[0], [True]]
    assert env.observation_spaces["Other"].shape == (2,)
    assert list(env.action_spaces) == ["Agent", "Other"]


@pytest.mark.parametrize(
    ("together", "names"), [(True, [RED, BLUE]), (False, ["Player", BLUE])], ids=str
)
def test_a_name_has_a_team_only_where_the_teams_differ(scripted, together, names):
    both = [asks(0, key=RED), asks(1, [floats([1, 2])], key=BLUE)]
    env, _ = started(scripted, [both if together else both[:1], both])
    env.send({name: [[0]] for name in env.recv()})
    assert list(env.recv()) == list(env.observation_spaces) == names


@pytest.mark.parametrize("flatten", [False, True])
def test_every_form_of_batch_can_be_empty(scripted, flatten):
    sees = [floats([1], "a"), floats([[1, 2]], "b")]
    options = {"flatten_observations": flatten, "flatten_branches": flatten}
    ticks = [[asks(0, sees, forbidden=(1, 0, 0, 0, 1))], [ends(0, sees)]]
    env, _ = started(scripted, ticks, actions={"branches": (3, 2)}, **options)
    full = env.recv()["Agent"]
    assert full.masks.tolist() == [[0, 0, 1, 0, 1, 0] if flatten else [0, 1, 1, 1, 0]]
    env.send({"Agent": {"continuous": [[0]], "discrete": [2] if flatten else [[1, 0]]}})
    empty = env.recv()["Agent"]
    assert empty.masks.shape == (0, full.masks.shape[1])
    for rows, seen in ((0, full.ended), (0, empty), (1, empty.ended)):
        part = seen.observations if flatten else seen.observations["b"]
        assert part.shape == ((rows, 3) if flatten else (rows, 1, 2))


@pytest.mark.parametrize(
    ("actions", "complaint"),
    [
        ({"Agent": [[0], [0]]}, "2 agents of 'Other' requested"),
        ({"Agent": [[0], [0]], "Other": [[0]]}, r"'Other'.*shape \(2, 1\)"),
        ({"Agent": [[0], [0]], "Other": [[0], [np.nan]]}, "'Other'.*NaN"),
        ({"Agent": [[0], [0]], "Other": [[0], [0]], "Agnet": []}, "No behavior is called 'Agnet'"),
    ],
)
def test_bad_actions_send_nothing_to_any_player(scripted, actions, complaint):
    env, script = started(scripted, [[asks(0), asks(1, key=OTHER)]] * 2, 2)
    batches = env.recv()
    with pytest.raises(ValueError, match=complaint):
        env.send(actions)
    assert [player.replies for player in script.players] == [[], []]
    env.send(echo(batches))
    assert len(env.recv()["Other"]) == 2


def test_recv_and_send_alternate(scripted):
    scripted([[asks(0)]] * 3)
    env = UnityAsyncEnv("scene")
    for call in (env.recv, lambda: env.send({})):
        with pytest.raises(ValueError, match=r"async_reset\(\) first"):
            call()
    env.async_reset()
    with pytest.raises(ValueError, match=r"recv\(\) first"):
        env.send({})
    batches = env.recv()
    with pytest.raises(ValueError, match=r"send\(\) next"):
        env.recv()
    env.send(echo(batches))
    with pytest.raises(ValueError, match=r"recv\(\) first"):
        env.send(echo(batches))


def test_a_reset_drops_the_tick_in_flight(scripted):
    ticks = [[asks(0, 1)], [ends(0, 2, 5), asks(0, 3)], [asks(0, 4, reward=7)]]
    env, script = started(scripted, ticks)
    env.send(echo(env.recv()))
    env.async_reset()
    batch = env.recv()["Agent"]
    assert columns(batch, "observations", "rewards", "episode_starts") == [[4], [0], [True]]
    assert (len(batch.ended), script.sent()) == (0, [[[1]], "reset"])


def test_a_seed_relaunches_as_in_the_vector_env(scripted):
    script = scripted([[asks(0)]] * 3)
    UnityVectorEnv("scene", 2, expected_agents=1).reset(seed=4)
    with UnityAsyncEnv("scene", 2) as env:
        env.async_reset(seed=4)
        assert len(env.recv()["Agent"]) == 2
    seeds = [player.seed for player in script.players]
    assert seeds[2:4] == seeds[6:]


def hold(player):
    """Keep a scripted player silent, and return the function that lets it go on."""
    player.has_request = lambda: False
    return lambda: delattr(player, "has_request")


def test_min_players_leaves_a_slow_player_behind_and_loses_none_of_its_steps(scripted):
    def ticks():
        return ([asks(0, count, 1)] for count in itertools.count())

    env, script = started(scripted, ticks, 3, min_players=2)
    batches = env.recv()
    assert columns(batches["Agent"], "players") == [[0, 1, 2]]  # all that are ready
    release = hold(script.players[1])
    for count in (1, 2, 3):
        env.send(echo(batches))
        batches = env.recv()
        assert columns(batches["Agent"], "players", "observations") == [[0, 2], [count] * 2]
    release()
    env.send(echo(batches))
    assert columns(env.recv()["Agent"], "observations", "rewards") == [[4, 1, 4], [1, 1, 1]]


@pytest.mark.parametrize("min_players", [0, 3])
def test_min_players_must_be_among_the_players(scripted, min_players):
    script = scripted([])
    with pytest.raises(ValueError, match="min_players must be from 1 to 2"):
        UnityAsyncEnv("scene", 2, min_players=min_players)
    assert not script.players


def test_a_restart_ends_every_open_episode_with_what_it_last_saw(scripted):
    lives = [
        [[asks(0, 1), asks(1, 2, group=1), asks(2)], [ends(2), asks(0, 3, 1)], ConnectionError()],
        [[asks(0, 9)]],
    ]
    env, _ = started(scripted, lambda: (tick for tick in lives.pop(0)), max_restarts=1)
    for _ in range(2):
        batches = env.recv()
        env.send(echo(batches))
        batches["Agent"].observations[:] = -1  # the caller's own
    with pytest.warns(UnityWarning, match="being restarted"):
        batch = env.recv()["Agent"]
    names = "slots", "observations", "groups", "rewards", "terminated", "truncated", "restarted"
    assert sorted(zip(*columns(batch.ended, *names), strict=True)) == [
        (0, 3, 0, 0, False, True, True),
        (1, 2, 1, 0, False, True, True),
    ]
    assert columns(batch, "observations", "episode_starts") == [[9], [True]]


def test_after_an_error_a_reset_goes_on(scripted):
    env, _ = started(scripted, [[asks(0, 1)], ConnectionError()])
    env.send(echo(env.recv()))
    with pytest.raises(PlayerExitedError):
        env.recv()
    with pytest.raises(ValueError, match="did not finish"):
        env.recv()
    env.async_reset()
    assert columns(env.recv()["Agent"], "observations") == [[1]]


def test_a_policy_is_called_once_for_all_players_and_its_ticks_are_answered_inside(scripted):
    calls = []

    def policy(batch):
        calls.append(columns(batch, "players", "teams", "slots"))
        return batch.slots[:, None]

    turns = [[asks(0, key=RED)], [asks(1, key=BLUE)], [asks(0, key=RED), asks(1, key=BLUE)], []]
    env, script = started(scripted, turns, 2, behavior=RED, policies={BLUE: policy})
    for _ in range(2):
        batches = env.recv()
        assert columns(batches["Player"], "teams") == [[0, 0]]
        env.send(echo(batches))
    assert calls == [[[0, 1], [1, 1], [2, 3]]] * 2
    assert script.sent(BLUE) == [None, [[3]], [[3]]]


def test_expected_agents_makes_late_behaviors_known_and_costs_no_decision(scripted):
    def game():
        while True:
            if not (yield [asks(0, 1)]).is_reset:
                yield [asks(1, 2, key=OTHER)]

    env, script = started(scripted, game, expected_agents=2)
    assert list(env.action_spaces) == ["Agent", "Other"]
    assert columns(env.recv()["Agent"], "observations", "episode_starts") == [[1], [True]]
    assert script.sent(KEY) == [[[0]], "reset"]


def test_batches_and_the_env_pickle(scripted):
    env, script = started(scripted, [[asks(0, 1, group=2)]], 2, min_players=1, seed=3)
    batch = pickle.loads(pickle.dumps(env.recv()["Agent"]))
    assert columns(batch, "observations", "groups") == [[1, 1], [4, 5]]
    assert pickle.loads(pickle.dumps(env)).min_players == 1
    assert script.players[2].seed == 3


def test_a_batch_that_is_made_by_hand_needs_only_the_four_first_fields():
    batch = PolicyBatch(np.zeros((2, 1)), np.ones((2, 0), bool), np.arange(2), np.ones(2, bool))
    assert columns(batch, "players", "teams", "groups") == [[0, 0]] * 3
    assert dataclasses.replace(batch, teams=np.array([1, 2])).teams.tolist() == [1, 2]

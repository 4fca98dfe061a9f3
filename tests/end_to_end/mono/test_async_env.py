"""`UnityAsyncEnv` shows each player's ticks as they happened, through kills and resets."""

import warnings
from copy import deepcopy
from os import fspath

import pytest

from tests.end_to_end.mono.play_async import AsyncPlay
from tests.end_to_end.mono.recording import across_versions
from tests.end_to_end.mono.ticks import assert_same_runs, true_runs
from unity_gym import UnityAsyncEnv
from unity_gym.errors import UnityWarning

SCENES = [
    "staggered_agents",
    "teams_groups",
    "turn_based",
    "spawn_despawn",
    "behavior_switch",
    "like_dungeon_escape",
    "like_walljump",
    "like_basic",
    "like_soccer",
]
# An account of their images is large, so these are not left to run while a player restarts.
IMAGE_SCENES = ["like_pushblock_collab", "like_gridworld"]
SEED = 12


def play(build, script, players=3, min_players=1):
    """Return each player's journal, after `script` has played and the env is closed."""
    options = {"min_players": min_players, "max_restarts": 2, "graphics": False}
    with (
        UnityAsyncEnv(build, players, **options) as env,
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always", UnityWarning)
        game = AsyncPlay(env, build, warned)
        script(game)
        game.close()
    return game.journals


def with_kills_and_resets(game):
    game.play(24)  # past the last of spawn_despawn's comings and goings
    game.reset()
    game.play(5)
    game.kill(0)  # it may be waiting for its actions
    game.send()
    game.play(7)
    game.send()
    game.reset()  # every player has a tick in flight, here and below
    game.play(4)
    game.send()
    game.reset(seed=SEED)
    game.play(3)
    game.send()
    game.kill(2)
    game.play(6)
    game.send()


def assert_equals_the_truth(journal, launches):
    assert journal.runs[-1].launch == len(launches) - 1
    for number, launch in enumerate(launches):
        runs = [run for run in journal.runs if run.launch == number]
        assert launch.has_quit != runs[-1].killed
        assert_same_runs(runs, true_runs(launch.truth()))


@pytest.mark.parametrize(("scene", "version"), across_versions(SCENES))
def test_three_players_show_all_that_happened_and_nothing_else(recorded, scene, version):
    build = recorded(scene, version)
    journals = play(build, with_kills_and_resets)

    launches = [build.launches(player) for player in range(3)]
    quits = [[launch.has_quit for launch in own] for own in launches]
    assert quits == [[False, True, True], [True, True], [True, False, True]]
    for journal, own in zip(journals, launches, strict=True):
        assert_equals_the_truth(journal, own)
    settings = launches[0][-1].truth().events("engine_set")
    assert [e["value"] for e in settings if e["setting"] == "random_seed"] == [SEED]


@pytest.mark.parametrize(("scene", "version"), across_versions(IMAGE_SCENES))
def test_two_players_in_lockstep_show_their_images(recorded, scene, version):
    def script(game):
        game.play(7)
        game.send()
        game.reset()
        game.play(3)

    build = recorded(scene, version)
    for player, journal in enumerate(play(build, script, players=2, min_players=2)):
        assert_equals_the_truth(journal, build.launches(player))


def test_a_reset_at_each_point_of_a_game_cuts_only_episodes_that_had_an_action(recorded):
    def script(game):
        for ticks in [*range(1, 8)] * 2:
            game.play(ticks)
            game.reset()
        game.play(1)

    build = recorded("turn_based")
    (journal,) = play(build, script, players=1)

    assert_equals_the_truth(journal, build.launches(0))
    assert 1 < len(journal.runs) < 15, "some resets reset the scene, and some have no need to"


def test_the_others_go_on_while_a_player_restarts(recorded, tmp_path):
    # A new player cannot start while this file is there, so nothing depends on who is faster.
    hold, script = tmp_path / "hold", tmp_path / "held.x86_64"
    build = recorded("staggered_agents")
    script.write_text(
        f"#!/bin/sh\nwhile [ -e '{hold}' ]; do sleep 0.05; done\nexec '{fspath(build)}' \"$@\"\n"
    )
    script.chmod(0o755)
    with (
        UnityAsyncEnv(script, 3, min_players=1, max_restarts=1) as env,
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always", UnityWarning)
        game = AsyncPlay(env, build, warned)
        game.play(3)
        hold.touch()
        game.kill(1)
        runs = [journal.runs for journal in game.journals]
        while len(runs[1]) == 1:
            game.send()
            game.recv()
        goals = {player: len(runs[player][0].ticks) + 50 for player in (0, 2)}
        while any(len(runs[player][0].ticks) < goal for player, goal in goals.items()):
            game.send()
            assert 1 not in game.recv()
        hold.unlink()
        game.send()
        game.play(3)
        game.close()

    for player, journal in enumerate(game.journals):
        assert_equals_the_truth(journal, build.launches(player))


@pytest.fixture(scope="module")
def shown_and_true(recorded):
    build = recorded("teams_groups")
    (journal,) = play(build, lambda game: game.play(12), players=1)
    return journal.runs, true_runs(build.truth())


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("reward", 7, "reward is 7"),
        ("group_reward", 7, "group_reward is 7"),
        ("team", 1, "team is 1"),
        ("behavior", "Keeper", "behavior is Keeper"),
        ("ending", "truncated", "ending is truncated"),
        ("mask", (False, True, True), "mask is"),
        ("starts", True, "starts is True"),
        ("action", None, "action is None"),
        ("observation", (), "observation is"),
        ("slot", 9, "slot 9 is another agent's"),
        ("group", 9, "groups are mixed up"),
    ],
)
def test_one_changed_value_is_found(shown_and_true, name, value, complaint):
    shown, true = deepcopy(shown_and_true)
    assert_same_runs(shown, true)
    setattr(shown[0].ticks[1][0], name, value)

    with pytest.raises(AssertionError, match=complaint):
        assert_same_runs(shown, true)


@pytest.mark.parametrize(("dropped", "in_flight"), [(1, False), (2, True)])
def test_ticks_that_were_not_in_flight_may_not_be_missing(shown_and_true, dropped, in_flight):
    shown, true = deepcopy(shown_and_true)
    del shown[0].ticks[-dropped:]
    shown[0].cut_in_flight = in_flight

    with pytest.raises(AssertionError, match=f"{dropped} ticks were not shown"):
        assert_same_runs(shown, true)

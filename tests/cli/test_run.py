"""`unity-gym run`."""

import itertools
import math
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageSequence

from tests.cli.commands import invoke, reported
from tests.scripted import asks, ends, floats
from unity_gym.errors import PlayerExitedError


def test_it_plays_a_built_in_scene_from_a_shell():
    command = [sys.executable, "-m", "unity_gym", "run", "builtin:balance", "--episodes", "3"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.search(r"Balance\?team=0 +3 ", done.stdout)
    assert "steps a second" in done.stdout
    assert "3/3" in done.stderr


def test_it_scores_agents_that_take_turns_and_plays_only_legal_actions(scripted):
    x, o = {"key": "X", "forbidden": (1, 0, 0)}, {"key": "O", "forbidden": (1, 1, 0)}
    game = [
        [asks(0, reward=9, **x)],
        [asks(1, **o)],
        [asks(0, reward=0.5, **x)],
        [ends(0, reward=1, **x), ends(1, reward=-1, truncated=True, **o)],
    ]
    script = scripted(game * 20, continuous=0, branches=(3,))
    result = invoke("run", "scene", "--episodes", "40", "--seed", "0")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert rows[1] == ["O", "20", "20", "-1.000", "-1.000", "-1.000", "1.0"]
    assert rows[2] == ["X", "20", "0", "1.500", "1.500", "1.500", "2.0"]
    assert rows[5] == ["X", "0.000", "1.500", "to", "1.500"]
    assert rows[6][:3] == ["60", "agent", "steps"]
    chosen = {key: {sent[0][0] for sent in script.sent(key) if sent} for key in "XO"}
    assert chosen == {"X": {1, 2}, "O": {2}}


def agents(lengths, first_ticks=(), last_ticks=(), keys=()):
    """Yield ticks in which agent i's episodes last `lengths[i]` decisions, and return that much."""
    for tick in itertools.count():
        reports = []
        for agent, length in enumerate(lengths):
            age, key = tick - dict(first_ticks).get(agent, 0), dict(keys).get(agent, "A")
            last = dict(last_ticks).get(agent, math.inf)
            if age > 0 and age % length == 0 and tick <= last:
                reports.append(ends(agent, reward=length, key=key))
            if age >= 0 and tick < last:
                reports.append(asks(agent, key=key))
        yield reports


@pytest.mark.parametrize(
    ("scene", "episodes", "returns"),
    [
        ({"lengths": [1, 50]}, 20, [1] * 10 + [50] * 10),
        ({"lengths": [9, 1, 5]}, 4, [9, 9, 1, 5]),
        ({"lengths": [9, 5, 1, 1]}, 2, [9, 5]),
        ({"lengths": [2, 7], "first_ticks": {1: 15}}, 20, [2] * 10 + [7] * 10),
        ({"lengths": [1, 3, 5], "last_ticks": {2: 10}}, 20, [1] * 9 + [3] * 9 + [5] * 2),
        ({"lengths": [1, 5], "last_ticks": {1: 3}}, 20, [1] * 20),
    ],
    ids=["equal", "remainder", "more agents", "late", "dies for good", "vanishes"],
)
def test_each_agent_has_an_equal_share(scripted, scene, episodes, returns):
    scripted(agents(**scene))
    code, data = reported("run", "scene", "--episodes", episodes)
    assert (code, data["episodes"]) == (0, episodes)
    assert data["behaviors"][0]["mean_return"] == pytest.approx(np.mean(returns))
    assert data["ticks"] < 1100


def test_few_episodes_are_spread_over_the_behaviors(scripted):
    scripted(agents([1] * 6, keys={3: "B", 4: "B", 5: "B"}))
    _, data = reported("run", "scene", "--episodes", 4)
    assert [behavior["episodes"] for behavior in data["behaviors"]] == [2, 2]


def test_a_quick_agent_does_not_make_up_for_a_slow_one_at_the_last_tick(scripted):
    scripted(agents([1, 40]))
    result = invoke("run", "scene", "--max-ticks", 50)
    assert "Only 11 episodes ended in 50 ticks" in result.stdout


@pytest.mark.parametrize("scene", ["dies_for_good", "random_deaths", "mixed_agents"])
def test_it_finishes_where_real_agents_come_and_go(real_player, scene):
    code, data = reported("run", real_player(scene), "--no-graphics", "--seed", 0, "--episodes", 30)
    assert (code, data["episodes"]) == (0, 30)


def test_it_stops_when_episodes_never_end(scripted):
    scripted(itertools.repeat([asks(0)]))
    result = invoke("run", "scene", "--max-ticks", "50")
    assert (result.exit_code, "Only 0 episodes ended in 50 ticks" in result.stdout) == (1, True)
    code, data = reported("run", "scene", "--max-ticks", "50")
    assert (code, data["error"]["type"]) == (1, "SceneError")


def test_a_games_names_stay_text(scripted):
    key = "[red]\x1b[2J"
    scripted([[asks(0, key=key)], [ends(0, key=key)]])
    assert r"[red]\x1b[2J" in invoke("run", "scene", "--episodes", "1").stdout


def test_json_holds_the_scores_from_before_a_failure(scripted):
    lost = PlayerExitedError("Gone.")
    scripted([[asks(0), asks(1, key="B")], [ends(0, reward=2), ends(1, 0, np.nan, key="B")], lost])
    code, data = reported("run", "scene")
    assert (code, data["error"]) == (1, {"type": "PlayerExitedError", "message": "Gone."})
    assert [(b["mean_return"], b["mean_length"]) for b in data["behaviors"]] == [(2, 1), (None, 1)]


def test_only_the_chosen_behavior_plays_and_scores(scripted):
    script = scripted([[asks(0, key="A"), asks(1, key="B")], [ends(0, key="A"), ends(1, key="B")]])
    _, data = reported("run", "scene", "--behavior", "B", "--episodes", 1)
    assert [behavior["key"] for behavior in data["behaviors"]] == ["B"]
    assert script.sent("A") == [[[0]]] != script.sent("B")


def test_the_gif_follows_one_agent_to_its_last_frame(scripted, tmp_path, monkeypatch):
    def gray(level):
        return [floats(np.full((3, 8, 4), level / 255), "camera")]

    scripted(
        [
            [asks(0, gray(10)), asks(1, gray(99))],
            [asks(1, gray(99)), asks(0, gray(20))],
            [asks(1, gray(99))],
            [ends(0, gray(30))],
        ]
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    code, data = reported("run", "scene", "--episodes", 1, "--no-graphics", "--gif", "~/a b.gif")
    assert (code, data["gif"]) == (0, str(tmp_path / "a b.gif"))
    with Image.open(data["gif"]) as gif:
        assert (gif.size, gif.info["duration"]) == ((128, 256), 100)
        colours = [frame.convert("L").getextrema() for frame in ImageSequence.Iterator(gif)]
    assert colours == [(10, 10), (20, 20), (30, 30)]


@pytest.mark.parametrize(("path", "cause"), [("a.gif", "camera"), ("no/a.gif", "no folder")])
def test_a_gif_that_cannot_be_made_is_refused_before_play(scripted, tmp_path, path, cause):
    script = scripted([[asks(0)]])
    result = invoke("run", "scene", "--gif", tmp_path / path)
    assert (result.exit_code, cause in result.stderr, script.replies) == (2, True, [])

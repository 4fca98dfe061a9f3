"""`unity-gym run`."""

import itertools
import re
import subprocess
import sys

from typer.testing import CliRunner

from tests.scripted import asks, ends
from unity_gym import __version__
from unity_gym._cli import app


def invoke(*words):
    return CliRunner().invoke(app, words)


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
    assert rows[3][:3] == ["60", "agent", "steps"]
    chosen = {key: {sent[0][0] for sent in script.sent(key) if sent} for key in "XO"}
    assert chosen == {"X": {1, 2}, "O": {2}}


def test_it_stops_when_episodes_never_end(scripted):
    scripted(itertools.repeat([asks(0)]))
    result = invoke("run", "scene", "--max-ticks", "50")
    assert (result.exit_code, "Only 0 episodes ended in 50 ticks" in result.stdout) == (0, True)


def test_a_games_names_stay_text(scripted):
    key = "[red]\x1b[2J"
    scripted([[asks(0, key=key)], [ends(0, key=key)]])
    assert r"[red]\x1b[2J" in invoke("run", "scene", "--episodes", "1").stdout


def test_a_missing_build_is_a_message(tmp_path):
    result = invoke("run", str(tmp_path / "[bold]nothing"))
    assert (result.exit_code, type(result.exception)) == (1, SystemExit)
    assert result.stderr.startswith("Error: ")
    assert "[bold]nothing.x86_64" in result.stderr


def test_it_tells_its_version():
    assert invoke("--version").stdout == f"unity-gym {__version__}\n"

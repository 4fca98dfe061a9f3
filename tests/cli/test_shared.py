"""What all commands share: options, failures and escaping."""

import itertools

import pytest

from tests.cli.commands import invoke, reported
from tests.scripted import asks, floats
from unity_gym import __version__

SHORT = {"inspect": "--ticks", "run": "--max-ticks", "check": "--ticks"}
each_command = pytest.mark.parametrize("command", SHORT)


def test_it_tells_its_version():
    assert invoke("--version").stdout == f"unity-gym {__version__}\n"


@each_command
def test_help(command):
    result = invoke(command, "--help")
    assert (result.exit_code, "NAME=VALUE" in result.stdout) == (0, True)


@each_command
def test_the_options_reach_every_player(scripted, tmp_path, command):
    script = scripted(itertools.repeat([asks(0, [floats([1], "a"), floats([2], "b")])]))
    flags = "--seed 7 -p a=b=2 --no-graphics --time-scale 3 --num-areas 4 --timeout 9 --port 5999"
    flags += " --behavior Agent --sensor 1"
    invoke(command, "scene", SHORT[command], 20, *flags.split(), "--log-dir", tmp_path, "--", "-x")
    wanted = {"seed": 7, "parameters": {"a=b": 2}, "graphics": False, "time_scale": 3}
    wanted |= {"num_areas": 4, "timeout": 9, "port": 5999, "log_dir": tmp_path, "args": ["-x"]}
    launches = [player.options for player in script.players]
    assert launches
    for options in launches:
        assert {name: getattr(options.player, name) for name in wanted} == wanted
        assert (options.env.behavior, options.decoding.sensors) == (["Agent"], [1])
    assert all(player.closed for player in script.players)


@each_command
def test_a_missing_build_is_a_message(tmp_path, command):
    result = invoke(command, tmp_path / "[bold]nothing")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Error: " in result.stderr
    assert "[bold]nothing.x86_64" in result.stderr
    code, data = reported(command, tmp_path / "nothing")
    assert (code, data["error"]["type"]) == (1, "LaunchError")


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        ("-p size", "NAME=NUMBER"),
        ("-p size=big", "NAME=NUMBER"),
        ("-p =1", "NAME=NUMBER"),
        ("--time-scale 0", "above 0"),
        ("--sensor eye", "vector"),
        ("--behavior Agnet", "Agent?team=0"),
    ],
)
def test_a_callers_mistake_exits_with_2(scripted, flags, cure):
    scripted(itertools.repeat([asks(0)]))
    code, data = reported("inspect", "scene", *flags.split())
    assert (code, cure in data["error"]["message"]) == (2, True)


@pytest.mark.parametrize("command", ["inspect", "check"])
def test_a_games_names_stay_text(scripted, command):
    name = "[red]\x1b[2J"
    scripted(itertools.repeat([asks(0, [floats([0], name)], key=name)]))
    output = invoke(command, "scene", "--ticks", 20).output
    assert output.count(r"[red]\x1b[2J") >= 2
    assert "\x1b[2J" not in output

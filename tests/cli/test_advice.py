"""Errors and warnings name flags, and their advice works when it is followed."""

import ast
import itertools
import re
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

import unity_gym
from tests.cli.commands import invoke, reported
from tests.connection.process.fakes import write_script
from tests.connection.protocol.handshake import png
from tests.scripted import asks, ends, floats
from unity_gym._cli.target import FLAGS
from unity_gym._options import EnvKeywords

needs_a_shell = pytest.mark.skipif(sys.platform == "win32", reason="the player is a shell script")

OPTIONS = [*EnvKeywords.__annotations__, "num_processes"]
KEYWORD = re.compile(
    "|".join(rf"(?<![-\w]){name}\b" if "_" in name else rf"\b{name}[=`]" for name in OPTIONS)
    + r"|raise timeout"
)
# These come only after a call or an option that no command has.
PYTHON_MESSAGES = re.compile(r'max_restarts=|side_channels|reset\(|"relaunch"|uint8_cameras=False')


def fixed_messages(node):
    """Yield each string with a space in it, except docstrings and what `in_python` replaces."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "in_python":
        children = node.args[1:]
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    elif isinstance(node, ast.Constant | ast.JoinedStr):
        parts = getattr(node, "values", [node])
        children = [part for part in parts if not isinstance(part, ast.Constant)]
        if " " in (text := "".join(str(part.value) for part in parts if part not in children)):
            yield text
    for child in children:
        yield from fixed_messages(child)


@pytest.mark.parametrize("layer", ["_connection", "_runner"])
def test_no_message_that_a_command_can_print_keeps_a_python_keyword(layer):
    """A new message names its option with `option_name` or `in_python`."""
    files = (Path(unity_gym.__file__).parent / layer).rglob("*.py")
    # The collectors' messages are about env classes, which the commands do not advise on.
    trees = [ast.parse(file.read_bytes()) for file in files if file.parent.name != "collectors"]
    named = [text for tree in trees for text in fixed_messages(tree) if KEYWORD.search(text)]
    assert named
    assert [text for text in named if not PYTHON_MESSAGES.search(text)] == []


def test_the_flags_that_messages_name_exist():
    flags = {flag for name, flag in FLAGS.items() if name not in ("build", "args")}
    helps = invoke("run", "--help").stdout + invoke("train", "--help").stdout
    assert flags <= set(re.findall(r"--[a-z-]+", helps))


def test_python_gets_its_keywords_again_after_a_command():
    assert "--timeout must be" in invoke("inspect", "builtin:balance", "--timeout", 0).stderr
    with pytest.raises(ValueError, match=r"^timeout must be"):
        unity_gym.UnityEnv("builtin:balance", timeout=0)


def test_another_behavior_is_added_with_the_flag(scripted):
    both = [asks(0, key="A"), asks(1, key="B's")]
    script = scripted([both, [ends(0, key="A"), ends(1, key="B's")]])
    warning = invoke("run", "scene", "--episodes", 1, "--behavior", "A").stderr
    assert "not chosen by --behavior, so they get the no-op" in warning
    assert "To control them, add a --behavior for each.\n" in warning
    followed = invoke("run", "scene", "--episodes", 1, "--behavior", "A", "--behavior", "B's")
    assert "Warning" not in followed.stderr
    assert script.sent("B's") != [[[0]]]


def test_a_behavior_is_chosen_among_those_listed(scripted):
    scripted(itertools.repeat([asks(0, key="A")]))
    _, data = reported("inspect", "scene", "--behavior", "Other")
    assert data["error"]["message"].endswith("after --behavior. The scene's behaviors are ['A'].")
    assert reported("inspect", "scene", "--behavior", "A")[0] == 0


def test_graphics_are_turned_off_and_on(scripted, monkeypatch):
    monkeypatch.setattr("unity_gym._runner.graphics.can_show_graphics", lambda: False)
    script = scripted(itertools.repeat([asks(0, [floats(np.zeros((3, 8, 8)), "eye")])]))
    assert "not a camera, pass --no-graphics." in invoke("inspect", "scene").stderr
    warning = invoke("inspect", "scene", "--no-graphics").stderr
    assert "there is no display" not in warning
    assert "cannot see anything. Pass --graphics. On a server" in warning
    assert "cannot see" not in invoke("inspect", "scene", "--graphics").stderr
    assert script.players[-1].graphics


@pytest.mark.slow
@needs_a_shell
def test_a_slow_build_starts_with_a_longer_timeout(tmp_path):
    start = f'exec "{sys.executable}" -m unity_gym._builtin balance "$@"'
    build = write_script(tmp_path / "Slow.x86_64", f"sleep 0.5; {start}")
    assert "raise --timeout." in invoke("inspect", build, "--timeout", 0.2).stderr
    assert invoke("inspect", build, "--ticks", 5, "--timeout", 60).exit_code == 0


def test_another_log_folder_is_given(tmp_path):
    (tmp_path / "file").touch()
    command = "inspect", "builtin:balance", "--ticks", 5, "--log-dir"
    assert "writable folder as --log-dir." in invoke(*command, tmp_path / "file" / "a").stderr
    assert invoke(*command, tmp_path / "logs").exit_code == 0


def test_a_port_that_is_in_use_is_left_out():
    command = "inspect", "builtin:balance", "--ticks", 5
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = invoke(*command, "--port", taken.getsockname()[1]).stderr
        assert "choose another --port. For a build, leave it out" in error
        assert invoke(*command).exit_code == 0


def test_a_sensor_that_is_too_large_is_left_out(scripted):
    huge = png(np.zeros((1000, 1000, 3), np.uint8), shape=(3, 1000, 1000), name="eye")
    scripted(itertools.repeat([asks(n, [huge, floats([1], "small")]) for n in range(100)]))
    assert "Leave it out with --sensor." in invoke("inspect", "scene", "--no-graphics").stderr
    assert invoke("inspect", "scene", "--sensor", "small", "--ticks", 2).exit_code == 0


@pytest.mark.parametrize("flag", ["--time-scale", "--timeout", "--port"])
def test_a_bad_value_is_named_by_its_flag(flag):
    assert invoke("inspect", "builtin:balance", flag, 0).stderr.startswith(f"Error: {flag} must be")


def test_what_an_old_build_lacks_is_named_by_its_flag(legacy_player):
    flags = "--ticks", 2, "--num-areas", 2, "--time-scale", 5
    warnings = invoke("inspect", legacy_player("counter"), *flags).stderr
    assert "This build speaks API-3, and has no --num-areas.\n" in warnings
    assert "This build speaks API-3, and has no --time-scale" in warnings


def test_a_games_names_are_not_changed(scripted):
    name = "Or pass graphics=False."
    scripted(itertools.repeat([asks(0, key=name)]))
    assert f"behaviors are ['{name}']" in invoke("inspect", "scene", "--behavior", "X").stderr


@needs_a_shell
def test_paths_and_logs_are_not_changed(tmp_path):
    words = "pass graphics=False."
    body = f'printf "%s\\n" "Exception: {words}" "cannot open display" "{words}" > "$log"; exit 1'
    error = invoke("inspect", write_script(tmp_path / f"{words}x86_64", body)).stderr
    assert error.startswith(f"Error: {words}x86_64 exited")
    assert f"C# exception: Exception: {words}\n" in error
    assert error.endswith(f"\n  {words}\n")
    assert error.count("--no-graphics") == error.count("It could not open the display")
    assert "or pass --no-graphics.\n" in error

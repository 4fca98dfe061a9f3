"""`unity-gym inspect`: what it says of a scene, and that its line of Python plays that scene."""

import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from gymnasium.vector.utils import batch_space

import unity_gym
from tests.cli.commands import invoke, reported
from tests.scripted import asks, ends, floats
from unity_gym._cli.lines_to_copy import train_line
from unity_gym._cli.target import Target
from unity_gym.errors import PlayerExitedError


def play(line, steps=40):
    names = {"unity_gym": unity_gym}
    exec(line, names)
    with names["env"] as env:
        (env.async_reset if isinstance(env, unity_gym.UnityAsyncEnv) else env.reset)()
        for _ in range(steps):
            if has_ended_after_a_step(env):
                env.reset()


def has_ended_after_a_step(env):
    if isinstance(env, unity_gym.UnityAsyncEnv):
        sizes = {name: len(batch) for name, batch in env.recv().items() if len(batch)}
        env.send(
            {name: batch_space(env.action_spaces[name], sizes[name]).sample() for name in sizes}
        )
        return False
    if isinstance(env, unity_gym.UnityAECEnv):
        *_, terminated, truncated, info = env.last()
        space = env.action_space(env.agent_selection)
        env.step(None if terminated or truncated else space.sample(info.get("action_mask")))
        return not env.agents
    if isinstance(env, unity_gym.UnityParallelEnv):
        env.step({agent: env.action_space(agent).sample() for agent in env.agents})
        return not env.agents
    _, _, terminated, truncated, _ = env.step(env.action_space.sample())
    return isinstance(env, unity_gym.UnityEnv) and (terminated or truncated)


def verdict(*words):
    code, data = reported("inspect", *words)
    assert code == 0
    play(data["python"])
    assert (data["batched_env"] is None) == (data["env"] in ("UnityEnv", "UnityVectorEnv"))
    if data["batched_env"]:
        play(data["batched_python"])
    return data["agents"], data["decide"], data["come_and_go"], data["env"]


def asking(*ids):
    return [asks(agent) for agent in ids]


# The opening ticks, those that then repeat, and the verdict.
SCRIPTS = {
    "one": ([], [asking(0), [ends(0), asks(0)]], (1, "alone", False, "UnityEnv")),
    "two": ([], [asking(0, 1), [ends(1)]], (2, "together", False, "UnityVectorEnv")),
    "late": ([asking(0)] * 9, [asking(0, 1)], (2, "together", False, "UnityVectorEnv")),
    "revived off the beat": (
        [asking(0, 1)] * 5 + [[ends(1)], asking(2)],
        [asking(0, 2)],
        (2, "together", False, "UnityVectorEnv"),
    ),
    "unequal": (
        [],
        [[asks(0), asks(1, [floats([1, 2])], key="B")]],
        (2, "together", False, "UnityParallelEnv"),
    ),
    "dying": (
        [],
        [asking(0, 1), [asks(0), ends(1)], asking(0)],
        (2, "together", True, "UnityParallelEnv"),
    ),
    "vanishing": ([asking(0, 1)], [asking(0)], (2, "together", True, "UnityParallelEnv")),
    "two rates": ([], [asking(0, 1), asking(0)], (2, "staggered", False, "UnityAECEnv")),
    "turns": (
        [],
        [asking(0), asking(1), asking(0), [ends(0), ends(1)]],
        (2, "by turns", False, "UnityAECEnv"),
    ),
}


@pytest.mark.filterwarnings("error::unity_gym.errors.UnityWarning")
@pytest.mark.parametrize("name", SCRIPTS)
def test_scripted_scenes(scripted, name):
    opening, loop, expected = SCRIPTS[name]
    scripted(lambda: (tick for tick in itertools.chain(opening, itertools.cycle(loop))))
    assert verdict("scene", "--ticks", 60) == expected


def test_a_built_in_scene():
    found = verdict("builtin:tictactoe", "--num-areas", 3, "--ticks", 60)
    assert found == (6, "by turns", False, "UnityAECEnv")


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("like_basic", ("alone", False, "UnityEnv")),
        ("like_gridworld", ("together", False, "UnityVectorEnv")),
        ("like_soccer", ("together", False, "UnityVectorEnv")),
        ("like_dungeon_escape", ("together", True, "UnityParallelEnv")),
        ("staggered_agents", ("together", False, "UnityVectorEnv")),  # only their endings differ
        ("reset_mid_episode", ("staggered", False, "UnityAECEnv")),
        ("turn_based", ("by turns", False, "UnityAECEnv")),
    ],
)
def test_the_real_runtime(real_player, scene, expected):
    assert verdict(real_player(scene), "--no-graphics", "--seed", 0)[1:] == expected


@pytest.mark.filterwarnings("ignore:Some agents' first decisions got the no-op")
@pytest.mark.parametrize(
    ("scene", "batched"),
    [
        ("like_dungeon_escape", "UnityGroupEnv"),
        ("random_deaths", "UnityGroupEnv"),
        ("mixed_agents", "UnityAsyncEnv"),
        ("spawn_despawn", "UnityAsyncEnv"),
    ],
)
def test_the_batched_class_for_a_real_scene(real_player, scene, batched):
    _, data = reported("inspect", real_player(scene), "--no-graphics", "--seed", 0, "--ticks", 100)
    assert data["batched_env"] == batched
    play(data["batched_python"])
    play(data["python"])


def test_a_group_that_grows_does_not_fit_fixed_rows(scripted):
    def batched(group_after):
        start = [asks(0, group=1), asks(1, group=2)]
        rest = [[asks(0, group=1), ends(1, group=2)], [asks(0, group=1)]]
        scripted([start, *rest, [asks(0, group=1), asks(1, group=group_after)]])
        return reported("inspect", "scene", "--ticks", 4)[1]["batched_env"]

    assert (batched(2), batched(1)) == ("UnityGroupEnv", "UnityAsyncEnv")


@pytest.mark.slow
def test_the_pettingzoo_line_has_every_name_from_the_start():
    _, data = reported("inspect", "builtin:tictactoe", "--ticks", 30)
    names = {"unity_gym": unity_gym}
    exec(data["python"], names)
    with names["env"] as env:
        assert len(env.possible_agents) == 2


def test_it_shows_the_spaces_and_who_uses_masks(scripted):
    ticks = [[asks(0, key="A"), asks(1, key="B", forbidden=(0, n, 0))] for n in (0, 1, 0)]
    scripted(ticks, continuous=0, branches=(3,))
    _, data = reported("inspect", "scene", "--ticks", 3)
    assert [(b["masks"], b["observation_space"], b["action_space"]) for b in data["behaviors"]] == [
        (masks, "Box(-inf, inf, (1,), float32)", "Discrete(3)") for masks in (False, True)
    ]
    assert invoke("inspect", "scene", "--ticks", 3).stdout.count("Discrete(3), with masks") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="the line is for a POSIX shell")
def test_a_shell_reads_the_train_line_as_it_was_meant(scripted, tmp_path):
    name = 'it\'s $(exit 1) `a` & "b" é*'
    scripted(itertools.repeat([asks(0)]))
    words = [tmp_path / name, "--seed", 0, "--parameter", "a b=2", "--no-graphics", "--", "-x'"]
    lines = invoke("inspect", "--ticks", 2, *words).stdout.splitlines()
    line = lines[lines.index("To train a model:") + 1]
    read = subprocess.check_output([shutil.which("bash"), "-c", rf"printf '%s\0' {line}"])
    assert read.decode().split("\0")[:-1] == ["unity-gym", "train", *map(str, words)]


def test_the_train_line_sends_no_escape_code_to_the_terminal(scripted):
    scripted(itertools.repeat([asks(0)]))
    printed = invoke("inspect", "--ticks", 2, "scene", "--", "a\x1b[2J").stdout
    assert "\x1b" not in printed
    assert r"a\x1b[2J" in printed.partition("To train a model:")[2].splitlines()[1]


def test_the_train_line_for_windows_and_the_editor(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    line = train_line(r"C:\R&D\a.exe", Target("", log_dir="my logs\\"))
    assert line == r'unity-gym train "C:\R&D\a.exe" --log-dir "my logs\\"'
    assert train_line(None, Target("editor")) == "unity-gym train editor"


def test_the_legacy_player(legacy_player):
    assert verdict(legacy_player("counter"))[1:] == ("alone", False, "UnityEnv")


def test_the_printed_line_survives_any_path_and_carries_the_options(scripted, tmp_path):
    script = scripted(itertools.repeat([asks(0)]))
    build = tmp_path / ('it\'s "a" [b] \\n\n' + "long " * 30)
    flags = ["--ticks", 5, "--timeout", "inf", "-p", "g=2", "--sensor", 0, "--", "-x'"]
    *table, importing, line = invoke("inspect", build, *flags).stdout.splitlines()
    names = {}
    exec(f"{importing}\n{line}", names)
    with names["env"] as env:
        assert table[:3] == repr(env).splitlines()
    options = script.players[-1].options
    assert (Path(script.players[-1].build), options.decoding.sensors) == (build, [0])
    player = options.player
    assert (player.timeout, player.parameters, player.args) == (None, {"g": 2}, ["-x'"])


def test_it_shows_what_it_saw_before_the_player_left(scripted):
    scripted([asking(0, 1), asking(0, 1), PlayerExitedError("Gone.")])
    result = invoke("inspect", "scene")
    assert (result.exit_code, result.stderr.strip()) == (1, "Error: Gone.")
    assert (
        "In 2 ticks of random play, 2 agents requested decisions at the same time." in result.stdout
    )

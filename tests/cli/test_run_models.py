"""`unity-gym run --policy`: which model plays whom, how it acts, and who wins."""

import itertools

import numpy as np
import pytest

from tests.cli.commands import invoke, reported
from tests.scripted import asks, ends

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

HOME, AWAY = "Team?team=0", "Team?team=1"


def model(path, best, *, has_best=True):
    """Write a model of one continuous action: `best`, plus noise if it samples."""
    output = ", float[n, 1] deterministic_continuous_actions" if has_best else ""
    text = f"""
        <ir_version: 8, opset_import: ["" : 13]>
        policy (float[n, 1] obs_0) => (
            float[1] version_number, float[1] memory_size, float[1] continuous_action_output_shape,
            float[n, 1] continuous_actions {output}
        ) {{
            version_number = Constant<value = float[1] {{3}}>()
            memory_size = Constant<value = float[1] {{0}}>()
            continuous_action_output_shape = Constant<value = float[1] {{1}}>()
            best = Constant<value = float[1] {{{best}}}>()
            deterministic_continuous_actions = Add(obs_0, best)
            noise = RandomNormalLike<scale = 0.1>(obs_0)
            continuous_actions = Add(deterministic_continuous_actions, noise)
        }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.fixture
def teams(scripted, tmp_path, monkeypatch):
    """Two teams that play games of one decision, in a folder of their own."""
    monkeypatch.chdir(tmp_path)
    game = [[asks(0, key=HOME), asks(1, key=AWAY)], [ends(0, key=HOME), ends(1, key=AWAY)]]
    return scripted(game * 50)


def sent(script, key):
    return [actions[0][0] for actions in script.sent(key) if actions]


def test_it_takes_the_best_action_and_says_so(teams):
    result = invoke("run", "scene", "--policy", model("a.onnx", 0.25))
    assert set(sent(teams, HOME)) == set(sent(teams, AWAY)) == {0.25}
    assert f"{HOME}: best actions of a.onnx" in result.stdout
    assert "pass --sample" in result.stdout


@pytest.mark.parametrize(("flags", "has_best"), [(["--sample"], True), ([], False)])
def test_it_samples_when_told_or_when_the_model_can_do_nothing_else(teams, flags, has_best):
    path = model("a.onnx", 0.25, has_best=has_best)
    _, data = reported("run", "scene", "--policy", path, "--episodes", 100, "--seed", 0, *flags)
    assert (data["sample"], data["behaviors"][0]["actions"]) == (bool(flags), "sampled")
    actions = sent(teams, HOME)
    assert (np.mean(actions), np.std(actions)) == pytest.approx((0.25, 0.1), abs=0.05)


def test_a_seed_repeats_the_samples_and_each_side_has_its_own(teams):
    path, runs = model("a.onnx", 0), []
    sides = "--policy", f"{HOME}={path}", "--policy", f"{AWAY}={path}"
    for seed in 1, 1, 2:
        invoke("run", "scene", *sides, "--sample", "--seed", seed)
        runs.append(sent(teams, HOME))
        assert runs[-1] != sent(teams, AWAY)
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize(
    "words",
    [
        [f"{HOME}=a.onnx", f"{AWAY}=b.onnx"],
        [f"{AWAY}=b.onnx", "Team=a.onnx"],
        [f"{AWAY}=~/b.onnx", "~/a.onnx"],
        [f"{HOME}=lr=3 é.onnx", "b.onnx"],
        [f"{AWAY}=b.onnx", "Team=b.onnx=x"],
        [f"{AWAY}=b.onnx", "Other=b.onnx"],
    ],
)
def test_each_team_gets_its_model(teams, tmp_path, monkeypatch, words):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    for name in "a.onnx", "lr=3 é.onnx", "b.onnx=x", "Other=b.onnx", "1=b.onnx":
        model(name, 0.25)
    model("b.onnx", 0.5)
    code, _ = reported("run", "scene", "--policy", words[0], "--policy", words[1])
    assert (code, set(sent(teams, HOME)), set(sent(teams, AWAY))) == (0, {0.25}, {0.5})


def test_a_team_without_a_model_plays_at_random(teams):
    _, data = reported("run", "scene", "--policy", f"{HOME}={model('a.onnx', 0.25)}")
    played = [(behavior["policy"], behavior["actions"]) for behavior in data["behaviors"]]
    assert played == [("a.onnx", "best"), (None, "random")]
    assert len(set(sent(teams, AWAY))) == 10


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["Taem=a.onnx"], "Did you mean 'Team'?"),
        (["Team?team=2=a.onnx"], f"played are ['{HOME}', '{AWAY}']"),
        ([f"{HOME}=c.onnx"], "no file 'c.onnx'"),
        (["~nobody-here/a.onnx"], "no file"),
        (["x" * 5000], "no file"),
        (["."], "no file"),
        (["a.onnx", "a.onnx"], "name a behavior for each"),
        (["Team=a.onnx", "Team=a.onnx"], "two models for 'Team'"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named(teams, words, cause):
    model("a.onnx", 0)
    code, data = reported("run", "scene", *(f"--policy={word}" for word in words))
    assert (code, cause in data["error"]["message"]) == (2, True)


def results(*words):
    _, data = reported("run", "scene", *words)
    return [(own["wins"], own["draws"], own["losses"]) for own in data["behaviors"]]


def test_the_last_reward_decides_a_game_and_a_truncated_one_is_a_draw(scripted, tmp_path):
    def game(last, **more):
        yield [asks(0, key=HOME), asks(1, key=AWAY)]
        yield [asks(0, reward=-5, key=HOME), asks(1, reward=5, key=AWAY)]
        yield [ends(0, reward=last, key=HOME, **more), ends(1, reward=-last, key=AWAY, **more)]

    scripted([*game(1), *game(1), *game(1), *game(-1), *game(0), *game(-1, truncated=True)])
    flags = "--policy", f"{HOME}={model(tmp_path / 'a.onnx', 0)}", "--episodes", 11
    assert results(*flags) == [(3, 2, 1), (1, 2, 3)]
    rows = [line.split() for line in invoke("run", "scene", *flags).stdout.splitlines()]
    assert rows[3:5] == [["Behavior", "Wins", "Draws", "Losses"], [HOME, "3", "2", "1"]]


def test_a_group_has_one_result_also_if_a_member_falls(scripted, tmp_path):
    home, away = {"key": HOME, "group": 1}, {"key": AWAY, "group": 2}
    game = [
        [asks(0, **home), asks(1, **home), asks(2, **away), asks(3, **away)],
        [ends(0, reward=-1, **home), asks(1, **home), asks(2, **away), asks(3, **away)],
        [ends(1, group_reward=1, **home), *(ends(i, group_reward=-1, **away) for i in (2, 3))],
    ]
    scripted(itertools.cycle(game))
    assert results("--policy", f"Team={model(tmp_path / 'a.onnx', 0)}") == [(5, 0, 0), (0, 0, 5)]

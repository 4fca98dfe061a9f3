"""`unity-gym check`: a healthy scene, and the same scene with one fault at a time."""

import itertools
import math

import numpy as np
import pytest

from tests.cli.commands import invoke, reported
from tests.scripted import asks, ends, floats
from unity_gym import UnityAECEnv, UnityEnv, UnityParallelEnv
from unity_gym.errors import PlayerExitedError

DRAWS = itertools.count()  # goes on from one player to the next


def scene(sees=float, reward=lambda t: t % 2, forbidden=lambda t: (1, 0, 0, 1), length=5):
    def ticks():
        for t in itertools.count():
            ending = [ends(0, sees(t), reward(t))] if t and t % length == 0 else []
            yield [*ending, asks(0, sees(t), reward(t), forbidden=forbidden(t))]

    return ticks


def once(value, otherwise):
    return lambda t: value if t == 17 else otherwise(t)


def picture(pixels):
    return [floats(np.resize(pixels, (3, 4, 4)), "camera")]


def found(*words):
    code, data = reported("check", *words)
    assert code == (3 if data["findings"] else 0)
    assert len(data["checked"]) == 3
    return [(finding["code"], finding["sensor"]) for finding in data["findings"]]


CASES = {
    "healthy": (scene(), []),
    "NaN seen": (scene(sees=once(math.nan, float)), [("nan", "vector")]),
    "infinity seen": (scene(sees=once(-math.inf, float)), [("nan", "vector")]),
    "NaN reward": (scene(reward=once(math.nan, bool)), [("nan", None)]),
    "no sensor": (scene(sees=lambda t: []), [("no-sensor", None)]),
    "empty sensor": (scene(sees=lambda t: [floats([])]), [("no-sensor", None)]),
    "zeros": (scene(sees=lambda t: 0), [("blank", "vector")]),
    "gray camera": (scene(sees=lambda t: picture(0.5)), [("blank", "camera")]),
    "frozen camera": (scene(sees=lambda t: picture([0, 1])), [("constant", "camera")]),
    "live camera": (scene(sees=lambda t: picture([0, t % 2])), []),
    "constant": (scene(sees=lambda t: 3), [("constant", "vector")]),
    "one change": (scene(sees=once(1, lambda t: 0)), []),
    "partly constant": (scene(sees=lambda t: [floats([0, t])]), []),
    "huge value": (scene(sees=once(-1001, float)), [("huge", "vector")]),
    "large value": (scene(sees=once(-1000, float)), []),
    "huge reward": (scene(reward=once(101, bool)), [("huge", None)]),
    "no reward": (scene(reward=lambda t: 0), [("no-reward", None)]),
    "same reward": (scene(reward=lambda t: 0.1), [("same-reward", None)]),
    "reward only at endings": (scene(reward=lambda t: t % 5 == 0), []),
    "endless": (scene(length=10**6), [("endless", None)]),
    "one long episode": (scene(length=29), []),
    "empty mask": (scene(forbidden=once((0, 0, 1, 1), lambda t: ())), [("empty-mask", None)]),
    "unseeded": (scene(sees=lambda t: next(DRAWS) % 997 if t > 20 else t), [("seed", None)]),
}


@pytest.mark.parametrize("name", CASES)
def test_each_fault_gives_its_finding_and_no_other(scripted, name):
    ticks, expected = CASES[name]
    scripted(ticks, continuous=0, branches=(2, 2))
    assert found("scene", "--ticks", 30, "--no-graphics") == expected


@pytest.mark.parametrize(
    ("kind", "rounds", "checker"),
    [
        (UnityEnv, [[0]], "check_env"),
        (UnityParallelEnv, [[0, 1]], "parallel_api_test"),
        (UnityAECEnv, [[0], [1]], "api_test"),
    ],
)
def test_the_fitting_checker_passes_a_sound_env_and_fails_a_broken_one(
    scripted, monkeypatch, kind, rounds, checker
):
    def ticks():
        for t, ids in enumerate(itertools.cycle(rounds)):
            yield [ends(i, t) for i in ids if t % 7 == 6] + [asks(i, t % 9, 1) for i in ids]

    scripted(ticks)
    assert found("scene", "--ticks", 30) == []
    monkeypatch.setattr(kind, "reset", lambda self, seed=None, options=None: ([], []))
    monkeypatch.setattr(kind, "terminations", {"a": True}, raising=False)
    result = invoke("check", "scene", "--ticks", 30)
    assert result.exit_code == 3
    assert f"'s {checker} on {kind.__name__} failed: " in result.stdout
    assert "Fix the other problems first" in result.stdout


def test_a_lost_player_keeps_the_faults_seen_and_draws_no_conclusions_from_absence(scripted):
    scripted([[asks(0, math.nan)]] * 15 + [PlayerExitedError("Gone.")])
    code, data = reported("check", "scene")
    assert (code, [finding["code"] for finding in data["findings"]]) == (1, ["nan"])


@pytest.mark.parametrize("name", ["balance", "gridworld", "teams", "tictactoe"])
@pytest.mark.slow
def test_no_false_alarm_on_a_built_in_scene(name):
    assert found(f"builtin:{name}", "--ticks", 120, "--num-areas", 2) == []


def test_the_real_runtime(real_player):
    assert found(real_player("learn_reach"), "--ticks", 200) == []
    endless = found(real_player("bench"), "--ticks", 50, "--", "--agents", 2, "--maxstep", 0)
    assert {"constant", "endless"} <= {code for code, _ in endless}


def test_unitys_own_refusal_of_nan_is_shown(real_player):
    result = invoke("check", real_player("nan"), "--timeout", 10)
    assert (result.exit_code, "NaN" in result.stderr) == (1, True)


def test_the_legacy_player(legacy_player):
    assert found(legacy_player("counter"), "--ticks", 100) == []


def test_the_editor_is_asked_to_play_only_once(scripted):
    script = scripted(scene(), continuous=0, branches=(2, 2))
    code, data = reported("check", "editor", "--ticks", 30)
    assert (code, data["checked"], len(script.players)) == (0, ["30 ticks of random play"], 1)


def test_an_exception_in_every_step_is_the_finding_and_not_what_it_cuts_off(real_player):
    code, data = reported("check", real_player("throws"), "--ticks", 30)
    (finding,) = data["findings"]
    assert (code, finding["code"]) == (3, "exception")
    assert "IndexOutOfRangeException" in finding["problem"]

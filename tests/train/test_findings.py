"""Mistakes that are planted in a sound game get their finding, and sound games get none."""

import itertools

import numpy as np
import pytest

from tests.cli.commands import invoke, reported
from tests.scripted import KEY, asks, ends, floats
from tests.train.games import cue_game, matches
from tests.train.runs import config_file, train
from unity_gym._builtin.scenes import SCENES


def game(
    agents=16, see=lambda x: x, reward=lambda x, is_last: x, length=5, truncated=False, shared=False
):
    def ticks():
        random = np.random.default_rng(0)

        def report(kind, n, is_last):
            earned = reward(random.random(), is_last)
            own = {"group": n + 1, "group_reward": earned} if shared else {"reward": earned}
            own |= {"truncated": truncated} if kind is ends else {}
            return kind(n, [floats(see(random.uniform(-1, 1, 4)))], **own)

        for tick in itertools.count():
            is_end = tick and tick % length == 0
            finished = [report(ends, n, True) for n in range(agents)] if is_end else []
            starts = [report(asks, n, False) for n in range(agents)]
            for start in starts if tick % length == 0 else ():
                start.reward = start.group_reward = 0
            yield finished + starts

    return ticks


def lesson(threshold):
    criteria = {"behavior": "Agent", "measure": "reward", "threshold": threshold}
    lessons = [{"value": 1, "completion_criteria": criteria}, {"value": 2}]
    return {"environment_parameters": {"level": {"curriculum": lessons}}}


def settings(**own):
    return {"default_settings": {"network_settings": {"hidden_units": 4}} | own}


# The game, its config, and the code and some words of the only finding.
MISTAKES = {
    "a value in metres": (
        game(see=lambda x: x * [1, 1, 80, 1]),
        {},
        "huge",
        "at index 2, and normalize is false",
    ),
    "a value that is never set": (
        game(see=lambda x: x * [1, 0, 1, 1]),
        {},
        "constant",
        "at index 1",
    ),
    "a Space Size that is too large": (
        game(see=lambda x: [*x, 0, 0]),
        {},
        "constant",
        "at indices 4, 5",
    ),
    "a sensor that is never written": (game(see=lambda x: 0 * x), {}, "blank", "only zeros"),
    "only a step penalty": (
        game(reward=lambda *_: -0.01, truncated=True),
        {},
        "same-reward",
        "same reward",
    ),
    "no Max Step": (game(agents=2, length=10**9), {}, "endless", "never ended"),
    "a goal that is never reached": (
        game(reward=lambda *_: 0, truncated=True),
        {},
        "no-reward",
        "ran out of time",
    ),
    "a threshold above all returns": (game(), lesson(6), "lesson", "above 6"),
    "a lesson on the group's reward": (game(shared=True), lesson(1), "lesson", "had 0"),
    "a winner with no reward": (
        game(reward=lambda x, is_last: -x if is_last else x),
        settings(self_play={}),
        "no-winner",
        "ended none of",
    ),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")
@pytest.mark.parametrize("name", MISTAKES)
def test_the_first_five_thousand_steps_name_a_mistake_once(scripted, name):
    ticks, sections, code, words = MISTAKES[name]
    scripted(ticks)
    result = invoke("train", "scene", config_file(**settings() | sections), "--steps", 5000)
    assert result.stderr.count("Finding (") == 1, result.stderr
    (finding,) = train("scene", "--resume")["findings"]
    assert (finding["code"], finding["behavior"]) == (code, KEY)
    assert words in finding["problem"]


def test_the_game_without_a_mistake_gets_none(scripted):
    scripted(game())
    assert train("scene", config_file(**settings() | lesson(1)), "--steps", 5000)["findings"] == []


def test_check_names_the_values_too(scripted):
    scripted(game(see=lambda x: x * [0, 1, 5000, 1]))
    problems = [x["problem"] for x in reported("check", "scene", "--ticks", 100)[1]["findings"]]
    assert [" at index 2" in problems[0], " at index 0" in problems[1], len(problems)] == [
        True,
        True,
        2,
    ]


def test_a_return_that_has_collapsed(scripted):
    cue_game(scripted, reward=lambda cue, action, tick: matches(cue, action, tick) * (tick < 200))
    assert [x["code"] for x in train("scene", "--steps", 4000, "--seed", 0)["findings"]] == [
        "collapse"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("scene", SCENES)
def test_a_built_in_scene_gets_no_false_finding(scene):
    report = train(f"builtin:{scene}", "--steps", 5500, "--num-areas", 8, "--seed", 0)
    # Random play never gets through the doors, which is why that scene needs curiosity.
    assert [x["code"] for x in report["findings"]] == ["no-reward"] * (scene == "doors")

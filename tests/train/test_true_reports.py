"""A run says only what is true, and ends."""

import itertools

import pytest

from tests.cli.commands import invoke
from tests.scripted import asks, ends
from tests.train.runs import RUN, SMALL, config_file, episodes, refusal, small, status_of, train


def said(*words):
    return " ".join(invoke("train", *words).stderr.split())


def test_the_best_checkpoint_is_rated_in_its_own_lesson_and_a_lesson_is_announced(scripted):
    def scene():
        yield [asks(0)]
        for step in itertools.count(1):
            yield [ends(0, reward=1 if step <= 121 else 0.3 if step <= 256 else 0.5), asks(0)]

    scripted(scene)
    criteria = {"behavior": "Agent", "measure": "progress", "threshold": 120.5 / 384}
    lessons = [{"value": 1, "completion_criteria": criteria}, {"name": "Hard", "value": 7}]
    config = config_file(
        default_settings=SMALL | {"max_steps": 384, "checkpoint_interval": 128},
        environment_parameters={"level": {"curriculum": lessons}},
    )
    assert "'level' is now in lesson 'Hard', with the value 7" in said("scene", config)
    best = status_of(RUN)["Agent"]["best"]
    assert (best["steps"], best["score"]) == (384, [1, pytest.approx(0.5)])


def test_an_old_return_is_not_repeated_once_episodes_stop_ending(scripted):
    scripted([*itertools.islice(episodes()(), 60), *[[asks(0)]] * 200])
    assert "192 steps, and no episode has ended in the last 134" in said(*small("--steps", 192))


@pytest.mark.slow
def test_a_run_that_cannot_finish_says_why_and_saves(scripted):
    scripted(
        lambda: ([asks(0), asks(1, key="Gone?team=0")][: 1 + (n < 10)] for n in itertools.count())
    )
    assert "['Gone'] still need steps" in refusal(*small("--steps", 100))
    assert {name: own["steps"] for name, own in status_of(RUN).items()} == {"Agent": 100, "Gone": 9}


def test_two_behaviors_under_self_play_each_get_their_steps(scripted):
    def scene():
        keys = ["Striker?team=0", "Striker?team=0", "Goalie?team=1"]
        starts = [asks(n, key=key) for n, key in enumerate(keys)]
        yield starts
        while True:
            yield [*(ends(n, 0, 1 - n, key=key) for n, key in enumerate(keys)), *starts]

    scripted(scene)
    behaviors = train(*small("--steps", 300, self_play={}))["behaviors"]
    assert [own["steps"] for own in behaviors.values()] == [300, 300]


def test_a_finished_run_reports_the_same_again(scripted):
    scripted(episodes())
    first, again = train(*small("--steps", 64)), train("scene", "--resume")
    assert first == again


def test_a_word_that_is_no_build_and_no_config_is_refused(scripted):
    script = scripted(episodes())
    assert "'fast' is one word too many" in refusal("scene", "fast")
    assert invoke("run", "scene", "--episodes", 1, "second.onnx").exit_code == 2
    assert not script.players


@pytest.mark.parametrize("package", ["1.0.8", "0.16.0", ""])
def test_a_package_that_cannot_load_the_model_is_named_first(scripted, monkeypatch, package):
    from tests import scripted as module

    hello = module.hello
    monkeypatch.setattr(module, "hello", lambda: hello("1.0.0", package))
    scripted(episodes())
    assert "upgrade the package to 2.0" in said(*small("--steps", 64)).split("Training")[0]


def test_advice_fits_the_command(scripted):
    scripted(episodes())
    train(*small("--steps", 1))
    for place in (RUN, RUN / "trainer.ckpt"):
        assert "unity-gym report" in " ".join(invoke("inspect", place).stderr.split())
    assert "--min-players" in refusal(*small("--force", "--min-players", 2))
    criteria = {"behavior": "agent", "measure": "progress", "threshold": 0.5}
    lessons = [{"value": 1, "completion_criteria": criteria}, {"value": 7}]
    config = config_file(environment_parameters={"level": {"curriculum": lessons}})
    assert "Did you mean 'Agent'?" in refusal("scene", config, "--force")
    assert "name a .gif file" in invoke("run", "scene", "--gif", "a.mp4").stderr

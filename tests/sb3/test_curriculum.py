"""Lessons advance as Unity's do, and reach the game."""

import itertools

import pytest
from stable_baselines3 import TD3

from tests.sb3.training import TINY, log_of
from tests.scripted import asks, ends
from unity_gym import UnityAsyncEnv
from unity_gym.sb3 import Lesson, Trainer
from unity_gym.side_channels import UniformSampler
from unity_gym.side_channels._parameters import read_parameter


def started(scripted, returns, lessons, players=1):
    """Each episode is one decision, and earns the next of `returns`."""

    def ticks():
        yield [asks(0)]
        for reward in itertools.chain(returns, itertools.repeat(0)):
            while (yield [ends(0, reward=reward), asks(0)]).is_reset:
                pass

    script = scripted(ticks)
    trainer = Trainer(UnityAsyncEnv("scene", players), curriculum={"wall": lessons})
    model = trainer.add(TD3, "MlpPolicy", gradient_steps=0, buffer_size=99, **TINY)
    return trainer, model, script


def heard(player):
    """Return each value that the player got, with the number of the reply and whether it reset."""
    return [
        (number, read_parameter(message.payload)[1], reply.is_reset)
        for number, reply in enumerate(player.replies)
        for message in reply.messages
    ]


@pytest.mark.parametrize(
    ("settings", "returns", "episodes"),
    [
        ({}, [0, 1, 2], 3),  # the mean must be above the threshold
        ({"min_lesson_length": 4}, [9] * 9, 4),
        ({"min_lesson_length": 2}, [0, 0, 2, 0.5], 4),
        ({"signal_smoothing": True}, [1.25] * 9, 2),
        ({"require_reset": True}, [2], 1),
    ],
)
def test_a_lesson_is_complete_when_the_mean_return_is_above_its_threshold(
    scripted, settings, returns, episodes
):
    lessons = [Lesson(5, 1, **{"signal_smoothing": False, **settings}), Lesson(6)]
    # The scene's first reset, which brings the first lesson, takes one tick.
    trainer, model, script = started(scripted, [0, *returns], lessons)
    entries = log_of(model)
    trainer.learn(8)
    resets = settings.get("require_reset", False)
    assert heard(script.players[0]) == [(0, 5, True), (1 + episodes, 6, resets)]
    assert (trainer.lessons, entries[-1]["curriculum/wall"]) == ({"wall": 1}, 1)


def test_returns_from_one_lesson_do_not_count_in_the_next(scripted):
    easy = {"min_lesson_length": 2, "signal_smoothing": False}
    lessons = [Lesson(1, 1, **easy), Lesson(2, 1, **easy), Lesson(3)]
    trainer, _, _ = started(scripted, [0, 9, 9], lessons)
    trainer.learn(8)
    assert trainer.lessons == {"wall": 1}


def test_lessons_by_progress_reach_every_player_and_may_be_samplers(scripted):
    lessons = [Lesson(1, 0.5, measure="progress"), Lesson(UniformSampler(2, 3))]
    trainer, _, script = started(scripted, [], lessons, players=2)
    trainer.learn(20)
    assert list(map(heard, script.players)) == [[(0, 1, True), (7, None, False)]] * 2


def test_a_resumed_run_begins_in_its_lesson(scripted, tmp_path):
    lessons = [Lesson(1, 0.5), Lesson(2, 5), Lesson(3)]
    trainer, _, _ = started(scripted, [0, 1], lessons)
    trainer.learn(4)
    trainer.save(tmp_path / "run.pt")
    resumed, _, script = started(scripted, [], lessons)
    resumed.load(tmp_path / "run.pt")
    resumed.learn(2)
    assert heard(script.players[0]) == [(0, 2, True)]


@pytest.mark.parametrize(
    ("lessons", "complaint"),
    [
        (lambda: [Lesson(1), Lesson(2)], "needs a threshold"),
        (lambda: [1, 2], "list of Lessons"),
        (lambda: [Lesson("high")], "must be a number"),
        (lambda: [Lesson(1, 50, measure="progress"), Lesson(2)], "from 0 to 1"),
        (lambda: [Lesson(1, 1, behavior="Agnet"), Lesson(2)], r"'Agnet'.*\['Agent'\]"),
    ],
)
def test_a_mistake_is_explained(scripted, lessons, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        started(scripted, [], lessons())[0].learn(1)

"""`evaluate`, `run --min-return` and `compare` give scores that one can decide on."""

import itertools
import os
import signal
import sys

import numpy as np
import pytest

import unity_gym
from tests.cli.commands import reported
from tests.scripted import KEY, asks, ends
from unity_gym._results.comparison import _ratings
from unity_gym._results.scores import _student_t
from unity_gym.errors import SceneError


def lottery(seed, members=1):
    """Four games at a time. An episode's return is its length, which has a mean of 2."""

    def ticks():
        random = np.random.default_rng(seed)
        agents = [(n, {"group": (n // members + 1) * (members > 1)}) for n in range(4 * members)]
        yield [asks(n, **own) for n, own in agents]
        while True:
            over = (random.random(4) < 0.5).repeat(members)
            finished = [ends(n, 0, 1, **own) for n, own in agents if over[n]]
            yield [*finished, *(asks(n, 0, 1 - over[n], **own) for n, own in agents)]

    return ticks


def zeros(batch):
    return np.zeros((len(batch), 1), np.float32)


@pytest.mark.slow
@pytest.mark.parametrize("members", [1, 3])
def test_the_interval_covers_the_true_mean_nineteen_times_in_twenty(scripted, members):
    covered = 0
    for seed in range(200):
        scripted(lottery(seed, members))
        low, high = unity_gym.evaluate("scene", zeros, episodes=48 * members)[KEY].interval
        covered += low <= 2 <= high
    assert 180 <= covered <= 198


@pytest.mark.parametrize(("freedom", "value"), [(2, 4.303), (4, 2.776), (9, 2.262), (99, 1.984)])
def test_students_t(freedom, value):
    assert _student_t(freedom) == pytest.approx(value, rel=1e-3)


def test_evaluate_and_run_give_the_same_figures(scripted):
    scripted(lottery(0))
    scores = unity_gym.evaluate("scene", zeros, episodes=20)[KEY]
    assert scores.returns.tolist() == scores.lengths.tolist()
    assert (len(scores.returns), scores.truncated.any()) == (20, False)
    assert scores.std == pytest.approx(np.std(scores.returns, ddof=1))
    margin = 2.093 * scores.std / 20**0.5
    assert scores.interval == pytest.approx((scores.mean - margin, scores.mean + margin), 1e-3)
    (own,) = reported("run", "scene")[1]["behaviors"]
    assert (own["mean_return"], own["std_return"]) == (scores.mean, scores.std)
    assert own["interval"] == list(scores.interval)


def test_a_function_gets_its_behaviors_batches_and_a_wrong_name_is_refused():
    def first_free(batch):
        return batch.masks.argmax(1)

    players = {"TicTacToe?team=0": first_free, "TicTacToe?team=1": first_free}
    scores = unity_gym.evaluate("builtin:tictactoe", players, episodes=20, seed=0)
    assert sum(each.mean for each in scores.values()) == 0
    assert {abs(x) for each in scores.values() for x in each.returns} == {1}
    with pytest.raises(ValueError, match="Did you mean 'TicTacToe'"):
        unity_gym.evaluate("builtin:tictactoe", {"tictactoe": first_free}, episodes=2)


@pytest.mark.slow
def test_episodes_that_never_end_are_an_error(scripted):
    scripted(itertools.repeat([asks(0)]))
    with pytest.raises(SceneError, match="Max Step"):
        unity_gym.evaluate("scene", zeros)


@pytest.mark.parametrize(
    ("words", "code"),
    [([1], 0), ([9], 3), (["nan"], 3), ([1, "--max-ticks", 5], 3), ([-1, "--max-ticks", 1], 3)],
)
def test_min_return_is_a_gate(scripted, words, code):
    scripted(lottery(0))
    assert reported("run", "scene", "--min-return", *words)[0] == code


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_scores_what_was_played(scripted, tmp_path, number):
    def ticks():
        for tick, reports in enumerate(lottery(0)()):
            if tick == 30:
                os.kill(os.getpid(), number)
            yield reports

    scripted(ticks)
    code, data = reported("run", "scene", "--episodes", 1000, "--record", tmp_path / "a.demo")
    assert (code, data["ticks"]) == (128 + number, 31)
    assert len(unity_gym.demos.read(tmp_path / "a.demo").episodes) >= data["episodes"] > 40


def test_ratings_are_those_that_made_the_results():
    true = np.array([1000.0, 1200, 1400])
    points = 1e6 / (1 + 10 ** ((true - true[:, None]) / 400)) * (1 - np.eye(3))
    assert _ratings(points) == pytest.approx(true, abs=0.1)

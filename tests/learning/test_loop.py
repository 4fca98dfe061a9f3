"""The loop drives any learner, and knows only its interface."""

import subprocess
import sys

import numpy as np

from unity_gym import UnityAsyncEnv
from unity_gym._learning.curriculum import Lesson
from unity_gym._learning.learner import Choice, Learner
from unity_gym._learning.loop import TrainingLoop
from unity_gym._learning.self_play import SelfPlay


class BestCell(Learner):
    """Mostly takes the free cell that has ended its games best."""

    steps, max_steps = 0, 1500

    def __init__(self, scores=(0.0,) * 9):
        self.scores, self.random = np.array(scores), np.random.default_rng(0)

    def act(self, decisions):
        noise = self.random.random(decisions.masks.shape)
        cells = np.where(decisions.masks, self.scores + noise, -np.inf).argmax(1)
        return Choice(np.empty((len(cells), 0)), cells[:, None], decisions.memories)

    def take(self, transitions):
        np.add.at(self.scores, transitions.choice.discrete[:, 0], transitions.rewards / 100)
        self.steps += transitions.size

    def snapshot(self):
        return BestCell(self.scores)

    def state(self):
        return self.scores.tolist()

    def load_state(self, state):
        self.scores = np.array(state)


def test_a_learner_of_twenty_lines_is_driven_through_self_play_and_a_curriculum():
    lessons = {"level": [Lesson(1, 0.5, measure="progress", require_reset=True), Lesson(2)]}
    learner, teams, games = BestCell(), set(), 0
    with UnityAsyncEnv("builtin:tictactoe", sensors=["board"], num_areas=16, seed=0) as env:
        loop = TrainingLoop(env, lessons)
        loop.add("TicTacToe", learner, SelfPlay(save_steps=200, team_change=400), seed=0)
        while not learner.is_done:
            lesson_is_due = learner.progress > 0.5
            games += sum(each.is_last.sum() for each in loop.step().values())
            teams.add(loop.self_play.learning_team)
            assert loop.curriculum.numbers == {"level": lesson_is_due}
    side = loop.state()["self_play"]["sides"]["TicTacToe"]
    snapshots = [tuple(scores) for _, scores in side["snapshots"]]
    assert (teams, len(set(snapshots)), snapshots[0]) == ({0, 1}, 8, (0,) * 9)
    assert 1500 / 5 < games < 1500 / 2
    assert side["elo"] != 1200


def test_the_loop_loads_neither_stable_baselines3_nor_torch():
    program = "import sys, unity_gym._learning.loop; "
    program += "sys.exit(bool({'stable_baselines3', 'torch'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", program], check=True)

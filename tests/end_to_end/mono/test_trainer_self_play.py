"""Self-play, lessons and the game's statistics, over two players of the runtime."""

from itertools import groupby

import numpy as np
import pytest

pytest.importorskip("stable_baselines3")

from stable_baselines3 import PPO

from tests.sb3.training import TINY, Rollouts, log_of
from unity_gym import UnityAsyncEnv
from unity_gym.sb3 import Lesson, SelfPlay, Trainer
from unity_gym.side_channels import UniformSampler

SHORT = {**TINY, "n_steps": 64, "n_epochs": 1}


def test_groups_take_turns_to_learn_and_each_of_their_games_is_rated_once(recorded):
    """In teams_groups, team 0 wins whatever it does, but every third game is interrupted."""
    build = recorded("teams_groups")
    with UnityAsyncEnv(build, num_processes=2, seed=0) as env:
        trainer = Trainer(env)
        self_play = SelfPlay(save_steps=64, swap_steps=32, team_change=256)
        log = log_of(trainer.add(PPO, "MlpPolicy", self_play=self_play, **SHORT))
        trainer.learn(512, rollouts := Rollouts(), log_interval=64)

    # An agent observes its number first, and team 0 has the numbers 0 and 1.
    teams = [set(buffer["observations"][:, 0] // 2) for buffer in rollouts.buffers]
    assert teams[:4] == [{0}] * 4
    assert teams[5:] == [{1}] * 3
    change = rollouts.buffers[3]["observations"][:, 4].max()  # the tick
    ends = [end for truth in build.truths() for end in truth.events("terminal")]
    wins = [e["tick"] for e in ends if (e["agent"], e["cause"]) == ("blue0", "EndGroupEpisode")]
    ratings = [entry["self_play/elo"] for entry in log]
    # A game between equals moves the rating by a half.
    assert ratings[3] - 1200 == pytest.approx(sum(tick <= change for tick in wins) / 2, abs=1.1)
    assert ratings[-1] < ratings[3] - 5


def test_lessons_reach_both_players_and_the_statistics_of_both_reach_the_log(recorded):
    build = recorded("side_channels")
    lessons = [
        Lesson(1, threshold=0.3, min_lesson_length=10),  # an episode earns 6/16
        Lesson(2, threshold=0.6, measure="progress", require_reset=True),
        Lesson(UniformSampler(3, 4)),
    ]
    with UnityAsyncEnv(build, num_processes=2, seed=0) as env:
        trainer = Trainer(env, curriculum={"gravity": lessons})
        log = log_of(trainer.add(PPO, "MlpPolicy", **SHORT))
        trainer.learn(128, log_interval=16)

    assert [number for number, _ in groupby(e["curriculum/gravity"] for e in log)] == [0, 1, 2]
    truths = [build.launches(player)[-1].truth() for player in range(2)]
    for truth in truths:
        read = [event["values"]["gravity"] for event in truth.events("parameters_read")]
        assert [whole for whole, _ in groupby(map(int, read)) if whole != -1] == [1, 2, 3]
        assert len({value for value in read if value >= 3}) > 3

    def sent(key):
        events = [(e, truth.reports[-1]) for truth in truths for e in truth.events("stat_sent")]
        return [e["value"] for e, last in events if e["key"] == key and e["x"] <= last.exchange]

    def logged(key):
        return [entry[key] for entry in log if key in entry]

    assert sum(logged("Probe/Sum")) == sum(sent("Probe/Sum")) > 0
    assert sum(map(len, logged("Probe/Hist_hist"))) == len(sent("Probe/Hist"))
    assert set(logged("Probe/Caf?")) == {3}  # an average; Unity sends names as ASCII
    assert set(np.float32(logged("Probe/Last"))) < set(np.float32(sent("Probe/Last")))
    assert len(logged("Probe/Last")) == len(log)

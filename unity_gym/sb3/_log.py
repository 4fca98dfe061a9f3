"""What a training run shows: each model's log, and the progress bars."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from statistics import fmean
from typing import Any

import numpy as np
from stable_baselines3.common.logger import Logger

from unity_gym._envs.interface import EnvInterface
from unity_gym._learning.game_stats import GameStats
from unity_gym._learning.loop import TrainingLoop
from unity_gym._learning.progress_bars import ProgressBars, progress_bars
from unity_gym._reporting import Warnings, one_line
from unity_gym.sb3._backend.learners import ModelLearner
from unity_gym.side_channels import StatsAggregationMethod

_STEPS_A_REDRAW = 64
_OWN_GROUPS = ("rollout/", "train/", "time/", "curriculum/", "self_play/")
_TEXT_OUTPUTS = ("stdout", "log")
_LONGEST_TEXT_KEY = 32  # the table cuts longer ones short, and raises if two are then equal


class TrainingLog:
    """Adds the game's statistics, the lessons and the Elo to what each model logs by itself."""

    def __init__(self, loop: TrainingLoop, intervals: Mapping[ModelLearner, int]) -> None:
        """`intervals` has the steps between two entries of each model's log."""
        self._curriculum, self._self_play = loop.curriculum, loop.self_play
        self._intervals, warnings = intervals, Warnings()
        self._stats = {learner: GameStats(warnings) for learner in intervals}
        self._logged_at = {learner: learner.steps for learner in intervals}
        self._bars: ProgressBars | None = None

    @contextmanager
    def during(self, env: EnvInterface, has_bars: bool) -> Iterator[None]:
        """Log one `learn`. Steps that come after the last interval get an entry at its end."""
        with ExitStack() as stack:
            self._bars = stack.enter_context(progress_bars()) if has_bars else None
            env.listen_to_stats(self._add_stat)
            stack.callback(env.listen_to_stats, None)
            yield
            for learner, logged_at in self._logged_at.items():
                self._draw(learner)
                if learner.steps > logged_at:
                    self._write(learner)

    def count_step(self, learner: ModelLearner) -> None:
        """Write an entry and move the bar, if that is due after a model's step."""
        if not learner.steps % self._intervals[learner]:
            self._write(learner)
        if not learner.steps % _STEPS_A_REDRAW:
            self._draw(learner)

    def _add_stat(self, key: str, value: float, method: StatsAggregationMethod) -> None:
        for stats in self._stats.values():  # Unity does not say which behavior it is about
            stats.add(key, value, method)

    def _write(self, learner: ModelLearner) -> None:
        model = learner.model
        for key, value in self._stats[learner].take(_is_own_name).items():
            _record(model.logger, key, value)
        for name, number in self._curriculum.numbers.items():
            _record(model.logger, one_line(f"curriculum/{name}"), number)
        if side := self._self_play.sides.get(learner.behavior):
            model.logger.record("self_play/elo", side.elo)
            model.logger.record("self_play/learning_team", self._self_play.learning_team)
        model.dump_logs()
        self._logged_at[learner] = learner.steps

    def _draw(self, learner: ModelLearner) -> None:
        if self._bars:
            episodes = learner.model.ep_info_buffer  # the last 100
            recent_return = fmean(episode["r"] for episode in episodes) if episodes else None
            side = self._self_play.sides.get(learner.behavior)
            elo = side.elo if side else None
            self._bars.draw(learner.behavior, learner.steps, learner.max_steps, recent_return, elo)


def _is_own_name(name: str) -> bool:
    return name.startswith(_OWN_GROUPS)


def _record(logger: Logger, key: str, value: Any) -> None:
    """Record a number or a histogram, under a name that comes from the game or the user."""
    if np.ndim(value):
        logger.record(key, value, (*_TEXT_OUTPUTS, "json", "csv"))
    else:
        is_long = len(key.split("/", 1)[-1]) > _LONGEST_TEXT_KEY
        logger.record(key, value, _TEXT_OUTPUTS if is_long else None)

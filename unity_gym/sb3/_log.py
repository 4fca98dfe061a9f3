"""What a training run shows: each model's log, and the progress bars."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from statistics import fmean
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from stable_baselines3.common.logger import Logger

from unity_gym._envs.interface import EnvInterface
from unity_gym._learning.curriculum import Curriculum
from unity_gym._learning.game_stats import GameStats
from unity_gym._learning.self_play import SelfPlayManager
from unity_gym._reporting import one_line
from unity_gym.sb3._backend.learners import ModelLearner
from unity_gym.side_channels import StatsAggregationMethod

_STEPS_A_REDRAW = 64
_TEXT_OUTPUTS = ("stdout", "log")
_LONGEST_TEXT_KEY = 32  # the table cuts longer ones short, and raises if two are then equal


class TrainingLog:
    """Adds the game's statistics, the lessons and the Elo to what each model logs by itself."""

    def __init__(self, curriculum: Curriculum, self_play: SelfPlayManager) -> None:
        self._curriculum = curriculum
        self._self_play = self_play
        self._bars: Progress | None = None

    @contextmanager
    def during(
        self,
        env: EnvInterface,
        learners: Mapping[str, ModelLearner],
        intervals: Mapping[str, int | None],
        has_bars: bool,
    ) -> Iterator[None]:
        """Log one `learn`. Steps that come after the last interval get an entry at its end."""
        self._stats = {learner: GameStats() for learner in learners.values()}
        self._logged_at = {learner: learner.model.num_timesteps for learner in learners.values()}
        self._intervals = intervals
        with ExitStack() as stack:
            self._bars = stack.enter_context(_progress_bars()) if has_bars else None
            self._tasks: dict[ModelLearner, TaskID] = {}
            env.listen_to_stats(self._add_stat)
            stack.callback(env.listen_to_stats, None)
            yield
            for learner, logged_at in self._logged_at.items():
                self._draw(learner)
                if learner.model.num_timesteps > logged_at:
                    self._write(learner)

    def count_step(self, learner: ModelLearner) -> None:
        """Write an entry and move the bar, if that is due after a model's step."""
        steps = learner.model.num_timesteps
        if not steps % (self._intervals.get(learner.behavior) or learner.default_log_interval):
            self._write(learner)
        if not steps % _STEPS_A_REDRAW:
            self._draw(learner)

    def _add_stat(self, key: str, value: float, method: StatsAggregationMethod) -> None:
        for stats in self._stats.values():  # Unity does not say which behavior it is about
            stats.add(key, value, method)

    def _write(self, learner: ModelLearner) -> None:
        model = learner.model
        for key, value in self._stats[learner].take().items():
            _record(model.logger, key, value)
        for name, number in self._curriculum.numbers.items():
            _record(model.logger, one_line(f"curriculum/{name}"), number)
        if side := self._self_play.sides.get(learner.behavior):
            model.logger.record("self_play/elo", side.elo)
            model.logger.record("self_play/learning_team", self._self_play.learning_team)
        model.dump_logs()
        self._logged_at[learner] = model.num_timesteps

    def _draw(self, learner: ModelLearner) -> None:
        if self._bars is None:
            return
        model, status = learner.model, ""
        if (recent := recent_return(model)) is not None:
            status = f"return {recent:.3g}"
        if side := self._self_play.sides.get(learner.behavior):
            status += f"  Elo {side.elo:.0f}"
        if learner not in self._tasks:
            name, total = one_line(learner.behavior), learner.max_steps
            self._tasks[learner] = self._bars.add_task(name, total=total, status=status)
        self._bars.update(self._tasks[learner], completed=model.num_timesteps, status=status)


def recent_return(model: Any) -> float | None:
    """Return the mean return of a model's last 100 episodes, or None before the first."""
    episodes = model.ep_info_buffer
    return fmean(episode["r"] for episode in episodes) if episodes else None


def _record(logger: Logger, key: str, value: Any) -> None:
    """Record a number or a histogram, under a name that comes from the game or the user."""
    if np.ndim(value):
        logger.record(key, value, (*_TEXT_OUTPUTS, "json", "csv"))
    else:
        is_long = len(key.split("/", 1)[-1]) > _LONGEST_TEXT_KEY
        logger.record(key, value, _TEXT_OUTPUTS if is_long else None)


def _progress_bars() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,.0f}/{task.total:,.0f}"),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[status]}"),
        console=Console(stderr=True),
    )

"""How one behavior is doing: its episodes, and what is due after each of its steps."""

import time
from collections import deque
from statistics import fmean
from typing import Any

import numpy as np

from unity_gym._learning.algorithms.torch_learner import TorchLearner
from unity_gym._learning.game_stats import GameStats, histogram_samples
from unity_gym._learning.learner import Transitions
from unity_gym._learning.row_table import with_room
from unity_gym._reporting import Warnings
from unity_gym._results.tags import GROUP_RETURN_TAG, RETURN_TAG, TRAINING_TAG
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.learners import signal_settings

_RECENT_EPISODES = 100


class BehaviorProgress:
    """Follows one learner.

    Attributes:
        game_stats: What the game has reported since the last summary.
        recent_returns: Of the latest episodes, with the group's rewards.
        lesson_returns: Those of them that were played wholly in the current lessons.
        summary_steps: The learner's steps at its last summary.
        checkpoint_steps: The same for its last checkpoint.
        episodes_since_checkpoint: How many have ended since then.
    """

    def __init__(
        self, learner: TorchLearner, settings: BehaviorSettings, warnings: Warnings
    ) -> None:
        self.learner, self.settings = learner, settings
        self.game_stats = GameStats(warnings)
        self.recent_returns = deque[float](maxlen=_RECENT_EPISODES)
        self.lesson_returns = deque[float](maxlen=_RECENT_EPISODES)
        self.summary_steps = self.checkpoint_steps = self._counted_steps = learner.steps
        self.episodes_since_checkpoint = 0
        self._end_steps, self._longest_wait = learner.steps, 0  # for an episode to end
        self._own_returns: list[float] = []  # since the last summary
        self._is_in_lesson = np.zeros(0, np.bool_)  # by episode
        self._summary_time = time.monotonic()

    @property
    def recent_return(self) -> float | None:
        """The mean return of the latest episodes, or None before the first."""
        return fmean(self.recent_returns) if self.recent_returns else None

    @property
    def unusual_wait(self) -> int:
        """The steps since an episode ended, if they are far more than ever before. Otherwise 0."""
        wait = self.learner.steps - self._end_steps
        return wait if wait > 2 * self._longest_wait else 0

    @property
    def is_summary_due(self) -> bool:
        """Whether the steps have passed a multiple of `summary_freq`, or have come to their end."""
        return self._has_passed(self.summary_steps, self.settings.summary_freq)

    @property
    def is_checkpoint_due(self) -> bool:
        """The same for the checkpoints' interval."""
        return self._has_passed(self.checkpoint_steps, self.settings.steps_between_checkpoints)

    def add(self, transitions: Transitions) -> bool:
        """Take in what the learner was given. Return False if it had no more use for it."""
        used, self._counted_steps = self.learner.steps - self._counted_steps, self.learner.steps
        if not used:
            return False
        decisions = transitions.decisions
        self._is_in_lesson = with_room(self._is_in_lesson, decisions.episodes.max() + 1)
        self._is_in_lesson[decisions.episodes] |= decisions.steps == 0
        if len(ends := np.flatnonzero(transitions.is_last[:used])):
            returns, of_groups = transitions.returns[ends], transitions.group_returns[ends]
            self.recent_returns += returns.tolist()
            self.lesson_returns += returns[self._is_in_lesson[decisions.episodes[ends]]].tolist()
            self.episodes_since_checkpoint += len(ends)
            self._longest_wait = max(self._longest_wait, self.learner.steps - self._end_steps)
            self._end_steps = self.learner.steps
            self._own_returns += (returns - of_groups).tolist()
            values, members = self.learner.values, np.count_nonzero(decisions.groups[ends])
            values.add("Environment/Episode Length", transitions.lengths[ends].sum(), len(ends))
            values.add(GROUP_RETURN_TAG, of_groups.sum(), int(members))
        return True

    def begin_lesson(self) -> None:
        """Take in a change of lesson. Earlier returns were earned in another game."""
        self.lesson_returns.clear()
        self._is_in_lesson[:] = False

    def take_summary(self) -> dict[str, Any]:
        """Return the values since the last summary, by tag, and begin again."""
        values: dict[str, Any] = {**self.learner.values.take(), TRAINING_TAG: 1.0}
        if self._own_returns:
            values[RETURN_TAG] = fmean(self._own_returns)
            values[f"{RETURN_TAG}_hist"] = histogram_samples(self._own_returns)
        now, steps = time.monotonic(), self.learner.steps
        seconds = max(now - self._summary_time, 1e-9)
        values["Performance/Steps per Second"] = (steps - self.summary_steps) / seconds
        self._own_returns, self.summary_steps, self._summary_time = [], steps, now
        return values

    def state(self) -> dict[str, Any]:
        """Return what a resumed run needs beside the learner's own state."""
        return {
            "returns": list(self.recent_returns),
            "lesson_returns": list(self.lesson_returns),
            "longest_wait": self._longest_wait,
            "signal_settings": signal_settings(self.settings),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        """Take over what `state` returned."""
        self.recent_returns += state["returns"]
        self.lesson_returns += state["lesson_returns"]
        self._longest_wait = state.get("longest_wait", 0)

    def _has_passed(self, before: int, interval: int) -> bool:
        steps = self.learner.steps
        return steps > before and (steps // interval > before // interval or self.learner.is_done)

"""The findings of a run: the audit of its first steps, and the trends of its returns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from unity_gym._learning.curriculum import Lesson
from unity_gym._learning.learner import Transitions
from unity_gym._results.audit import BehaviorAudit
from unity_gym._results.findings import Finding
from unity_gym._specs import BehaviorSpec
from unity_gym._train.config.keys import BehaviorSettings

_AUDITED_STEPS = 5000
_ENOUGH_EPISODES, _LONG_EPISODE = 10, 2000  # either shows enough of the game for the audit
_ENOUGH_GAMES = 50
_WINDOW, _LOW_WINDOWS = 100, 3  # episodes, and how many such windows tell a collapse from a dip
_STANDARD_ERRORS, _LOST_SHARE = 6, 0.7  # how clear a collapse is, and how much of the gain is lost
_STEPS_OF_A_LESSON, _PATIENCE_FOR_A_LESSON = 4000, 0.25  # at least, and as a share of max_steps


@dataclass
class _InLesson:
    """What has happened since a lesson began. The best returns are by `measure`."""

    best_returns: dict[str, float]
    steps: int = 0
    episodes: int = 0
    has_own_reward: bool = False
    low_windows: int = 0  # in a row
    first: tuple[float, float] | None = None  # a window's mean, and its standard error
    best: tuple[float, float] | None = None


class Diagnosis:
    """Follows one behavior's transitions. It may find a problem more than once."""

    def __init__(self, behavior: BehaviorSpec, settings: BehaviorSettings) -> None:
        self._key, self._settings = behavior.key, settings
        self._audit: BehaviorAudit | None = BehaviorAudit(
            behavior, settings.network_settings.normalize
        )
        self._games, self._has_won = 0, False
        self.begin_lesson({})

    def begin_lesson(self, waiting: Mapping[str, Lesson]) -> None:
        """Take in the current lessons that measure this behavior, by parameter."""
        self._waiting, self._window = waiting, list[float]()
        self._lesson = _InLesson({"reward": -math.inf, "total_reward": -math.inf})

    def add(self, transitions: Transitions) -> Iterator[Finding]:
        """Take in a tick's transitions, and yield what they bring to light."""
        self._lesson.steps += transitions.size
        ends = np.flatnonzero(transitions.is_last)
        if self._audit:
            yield from self._audited(self._audit, transitions, ends)
        if not len(ends):
            return
        returns = transitions.returns[ends]
        if self._waiting:
            yield from self._stalled_lessons(returns, returns - transitions.group_returns[ends])
        if self._settings.self_play:
            yield from self._missing_wins(transitions.rewards[transitions.terminated])
            return
        self._window += returns.tolist()
        if len(self._window) >= _WINDOW:
            yield from self._collapse(np.array(self._window))
            self._window = []

    def _audited(
        self, audit: BehaviorAudit, transitions: Transitions, ends: np.ndarray
    ) -> Iterator[Finding]:
        audit.add_observations(transitions.decisions.sensors)
        audit.add_masks(transitions.decisions.masks)
        audit.add_rewards(transitions.rewards)
        for end in ends:
            audit.add_end(int(transitions.lengths[end]), bool(transitions.truncated[end]))
        if audit.decisions < min(_AUDITED_STEPS, max(self._settings.max_steps, _LONG_EPISODE)):
            return
        if audit.decisions - transitions.size < _AUDITED_STEPS:
            yield from audit.bad_values()
        if audit.episodes >= _ENOUGH_EPISODES or transitions.lengths.max() >= _LONG_EPISODE:
            self._audit = None
            needs_no_reward = self._settings.reward_signals.learned or self._settings.cloning
            for finding in audit.missing_events():
                if not (needs_no_reward and finding.code in ("no-reward", "same-reward")):
                    yield finding

    def _stalled_lessons(self, returns: np.ndarray, own_returns: np.ndarray) -> Iterator[Finding]:
        lesson, best = self._lesson, self._lesson.best_returns
        lesson.episodes += len(returns)
        lesson.has_own_reward |= bool(own_returns.any())
        best["reward"] = max(best["reward"], own_returns.max())
        best["total_reward"] = max(best["total_reward"], returns.max())
        if lesson.steps < _STEPS_OF_A_LESSON or lesson.episodes < _ENOUGH_EPISODES:
            return
        is_late = lesson.steps >= _PATIENCE_FOR_A_LESSON * self._settings.max_steps
        for parameter, own in self._waiting.items():
            has_none = own.measure == "reward" and not lesson.has_own_reward
            if (is_late or has_none) and best.get(own.measure, math.inf) <= (own.threshold or 0):
                yield self._finding(
                    "lesson",
                    f"needs a {own.measure} above {own.threshold:g} to end the lesson of "
                    f"{parameter!r}. Its best episode in {lesson.steps:,} steps had "
                    f"{best[own.measure]:.3g}",
                )

    def _missing_wins(self, last_rewards: np.ndarray) -> Iterator[Finding]:
        self._games += len(last_rewards)
        self._has_won |= bool((last_rewards > 0).any())
        if self._games >= _ENOUGH_GAMES and not self._has_won:
            yield self._finding(
                "no-winner", f"ended none of {self._games:,} games with a reward above 0"
            )

    def _collapse(self, returns: np.ndarray) -> Iterator[Finding]:
        lesson, now = self._lesson, (returns.mean(), returns.std() / math.sqrt(len(returns)))
        first = lesson.first = lesson.first or now
        best = lesson.best = max(lesson.best or now, now)
        gain, loss = best[0] - first[0], best[0] - now[0]
        is_clear = min(gain, loss) > _STANDARD_ERRORS * math.hypot(best[1], max(first[1], now[1]))
        lesson.low_windows = (lesson.low_windows + 1) * bool(is_clear and loss > _LOST_SHARE * gain)
        if lesson.low_windows >= _LOW_WINDOWS:
            yield self._finding(
                "collapse",
                f"has a return of {now[0]:.3g}, after it had risen from {first[0]:.3g} to "
                f"{best[0]:.3g}",
            )

    def _finding(self, code: str, what: str) -> Finding:
        return Finding.of_behavior(code, self._key, what)

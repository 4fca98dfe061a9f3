"""The problems that `unity-gym check` looks for during play, and the advice for each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._cli.terminal import counted
from unity_gym._runner.episodes import TickEvents
from unity_gym._specs import BehaviorSpec, SensorSpec, observes_nothing
from unity_gym._ticks import Observations

_HUGE_OBSERVATION, _HUGE_REWARD = 1000, 100
_ENOUGH_DECISIONS = 10  # fewer are too few to report that something never happened
_ADVICE = {
    "exception": "Unity logs the exception and continues, but the rest of that method does not "
    "run. Actions, rewards or episode ends may be lost. To see the stack trace, keep the log with "
    "--log-dir. If an index is out of range, compare your code with the sizes in Behavior "
    "Parameters.",
    "no-sensor": "The agent cannot observe anything. Add a sensor component to it. Or set the "
    "Vector Observation Space Size in Behavior Parameters, and write a CollectObservations method.",
    "nan": "A single such value ruins the weights of a neural network. Look in the game for a "
    "division by zero, or for physics that becomes unstable at a high --time-scale.",
    "blank": "A camera needs --graphics (and Xvfb on a server), and something in its view. For "
    "any other sensor, check that the game writes to it. To leave it out, choose the other "
    "sensors with --sensor.",
    "constant": "The agent learns nothing from this sensor. Check that the game updates it. A "
    "camera also needs --graphics. If it changes only rarely, raise --ticks. To leave it out, "
    "choose the other sensors with --sensor.",
    "huge": "Neural networks learn best from values between about -1 and 1. Scale the value in the "
    "game, or normalize it in Python, for example with Stable-Baselines3's VecNormalize.",
    "no-reward": "An agent cannot learn without rewards. Check that the game calls AddReward. If "
    "rewards are only rare, raise --ticks, and consider small rewards for progress or a "
    "curriculum.",
    "endless": "A trainer reports a return only when an episode ends. Set the agent's Max Step, "
    "or call EndEpisode in the game. If episodes are only long, raise --ticks.",
    "empty-mask": "The policy has no action to choose. In WriteDiscreteActionMask, keep at least "
    "one choice of each branch enabled, such as one that does nothing.",
    "seed": "The same seed does not repeat a run. ML-Agents seeds only UnityEngine.Random. Look "
    "for code that uses System.Random or the clock, and for game logic in Update that belongs in "
    "FixedUpdate.",
    "api": "Fix the other problems first, because NaN, empty masks and a seed that does not repeat "
    "a run also fail this checker. If it still fails, report this output to the unity_gym project.",
}


@dataclass(frozen=True)
class Finding:
    """One problem. Its `code` is stable, for scripts."""

    code: str
    problem: str
    behavior: str | None = None
    sensor: str | None = None

    @property
    def advice(self) -> str:
        """What to do."""
        return _ADVICE[self.code]


class Audit:
    """Keeps statistics for each behavior, and finds the problems in them."""

    def __init__(self) -> None:
        self._by_behavior: dict[str, _BehaviorStats] = {}

    def add_tick(self, events: TickEvents) -> None:
        """Process the next tick."""
        for end in events.ends:
            stats = self._stats_of(end.behavior)
            stats.add(tuple(one[None] for one in end.observation), np.array([end.reward]))
            stats.has_ended = True
        for batch in events.decisions:
            stats = self._stats_of(batch.behavior)
            stats.add(batch.observations, batch.rewards)
            stats.decisions += len(batch.slots)
            for branch, choices in enumerate(batch.behavior.actions.branch_slices):
                if not batch.masks[:, choices].any(axis=1).all():
                    stats.fully_masked_branches.add(branch)

    def findings(self, *, is_complete: bool) -> Iterator[Finding]:
        """Yield the bad values that were seen. If play `is_complete`, also what never happened."""
        for _, stats in sorted(self._by_behavior.items()):
            yield from stats.bad_values()
            if is_complete and stats.decisions >= _ENOUGH_DECISIONS:
                yield from stats.missing_events()

    def _stats_of(self, behavior: BehaviorSpec) -> "_BehaviorStats":
        if behavior.key not in self._by_behavior:
            self._by_behavior[behavior.key] = _BehaviorStats(behavior)
        return self._by_behavior[behavior.key]


class _ValueStats:
    """One sensor's observations, or the rewards."""

    def __init__(self, sensor: SensorSpec | None = None) -> None:
        self.is_finite = self.is_constant = True
        self.is_one_color = sensor is not None and sensor.is_picture
        self.peak = 0.0  # the greatest finite magnitude
        self._first: NDArray[Any] | None = None

    @property
    def is_zero(self) -> bool:
        return self.is_finite and not self.peak

    def add(self, rows: NDArray[Any]) -> None:
        if self._first is None:
            self._first = rows[0].copy()
        finite = np.isfinite(rows)
        self.is_finite &= bool(finite.all())
        self.peak = float(max(self.peak, np.abs(rows).max(initial=0, where=finite)))
        self.is_constant = self.is_constant and bool((rows == self._first).all())
        self.is_one_color = self.is_one_color and bool((rows == rows[:, :1, :1]).all())


class _BehaviorStats:
    def __init__(self, behavior: BehaviorSpec) -> None:
        self.decisions = 0
        self.has_ended = False
        self.fully_masked_branches: set[int] = set()
        self._key = behavior.key
        self._has_no_sensor = observes_nothing(behavior)
        self._sensors = {sensor: _ValueStats(sensor) for sensor in behavior.sensors}
        self._rewards = _ValueStats()

    def add(self, observations: Observations, rewards: NDArray[np.float64]) -> None:
        for values, rows in zip(self._sensors.values(), observations, strict=True):
            values.add(rows)
        self._rewards.add(rewards)

    def bad_values(self) -> Iterator[Finding]:
        if self._has_no_sensor:
            yield self._of_agents("no-sensor", "has no sensor that sends any values")
        for sensor, values in self._sensors.items():
            if not values.is_finite:
                yield self._of_sensor("nan", sensor, "sent NaN or infinity")
            if values.peak > _HUGE_OBSERVATION and not sensor.states:
                yield self._of_sensor("huge", sensor, f"reached a magnitude of {values.peak:g}")
        if not self._rewards.is_finite:
            yield self._of_agents("nan", "got a reward of NaN or infinity")
        if self._rewards.peak > _HUGE_REWARD:
            yield self._of_agents("huge", f"got a reward of magnitude {self._rewards.peak:g}")
        for branch in sorted(self.fully_masked_branches):
            yield self._of_agents("empty-mask", f"had every choice of branch {branch} masked")

    def missing_events(self) -> Iterator[Finding]:
        span = f"in {counted(self.decisions, 'decision')}"
        for sensor, values in () if self._has_no_sensor else self._sensors.items():
            if values.is_zero:
                yield self._of_sensor("blank", sensor, f"sent only zeros {span}")
            elif values.is_one_color and values.is_constant:
                yield self._of_sensor("blank", sensor, f"showed only one color {span}")
            elif values.is_constant:
                yield self._of_sensor("constant", sensor, f"never changed {span}")
        if self._rewards.is_zero:
            yield self._of_agents("no-reward", f"got no reward {span}")
        if not self.has_ended:
            yield self._of_agents("endless", f"never ended an episode {span}")

    def _of_sensor(self, code: str, sensor: SensorSpec, what: str) -> Finding:
        problem = f"Sensor {sensor.key!r} of {self._key!r} {what}."
        return Finding(code, problem, self._key, sensor.key)

    def _of_agents(self, code: str, what: str) -> Finding:
        return Finding(code, f"The behavior {self._key!r} {what}.", self._key)

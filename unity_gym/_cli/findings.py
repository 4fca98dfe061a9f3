"""What can spoil training: how to find it in play, and what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._cli.terminal import counted
from unity_gym._episodes import TickEvents
from unity_gym._specs import BehaviorSpec, SensorSpec, observes_nothing
from unity_gym._ticks import Observations

_HUGE_OBSERVATION, _HUGE_REWARD = 1000, 100
_ENOUGH_DECISIONS = 10  # before it means anything that something never happened
_ADVICE = {
    "exception": "Unity logs it and plays on, but the rest of that method does not run, so "
    "actions, rewards or endings may be lost. For its whole stack, keep the log with --log-dir. If "
    "an index is out of range, compare the code with the sizes in Behavior Parameters.",
    "no-sensor": "There is nothing to base an action on. Give the agent a sensor component, or a "
    "Vector Observation Space Size in Behavior Parameters and a CollectObservations method.",
    "nan": "One such value ruins a network's weights. Look in the game for a division by zero, or "
    "for physics that blows up at a high --time-scale.",
    "blank": "A camera needs --graphics (on a server, Xvfb) and something in its view. For another "
    "sensor, see that the game writes to it, or leave it out with --sensor.",
    "constant": "It tells the agent nothing. See that the game updates it and that a camera has "
    "--graphics, or leave it out with --sensor. If it changes only rarely, raise --ticks.",
    "huge": "Networks learn best from values near 1. Scale it in the game, or normalize it in "
    "Python, for example with Stable-Baselines3's VecNormalize.",
    "no-reward": "There is nothing to learn from. See that the game calls AddReward. If rewards "
    "are just rare, raise --ticks, and consider shaping them or a curriculum.",
    "endless": "Trainers report returns only as episodes end. Set the agent's Max Step or call "
    "EndEpisode in the game. If episodes are just long, raise --ticks.",
    "empty-mask": "A masked policy has nothing to choose from. Keep one choice in each branch "
    "enabled in WriteDiscreteActionMask, such as one that does nothing.",
    "seed": "Runs cannot be repeated. ML-Agents seeds only UnityEngine.Random: look for "
    "System.Random, the clock, or game logic in Update rather than FixedUpdate.",
    "api": "Fix any other finding first, since NaN, empty masks and a seed that does not repeat "
    "fail these checkers too. If this one stays, report it to unity_gym with this output.",
}


@dataclass(frozen=True)
class Finding:
    """One problem. Scripts go by its `code`."""

    code: str
    problem: str
    behavior: str | None = None
    sensor: str | None = None

    @property
    def advice(self) -> str:
        """What to do."""
        return _ADVICE[self.code]


class Audit:
    """Keeps a few figures for each behavior."""

    def __init__(self) -> None:
        self._by_behavior: dict[str, _BehaviorStats] = {}

    def add_tick(self, events: TickEvents) -> None:
        """Take in the next tick."""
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
        """Yield what happened and, unless play was cut short, what never did."""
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
        self.is_one_colour = sensor is not None and sensor.is_picture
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
        self.is_one_colour = self.is_one_colour and bool((rows == rows[:, :1, :1]).all())


class _BehaviorStats:
    def __init__(self, behavior: BehaviorSpec) -> None:
        self.decisions = 0
        self.has_ended = False
        self.fully_masked_branches: set[int] = set()
        self._key = behavior.key
        self._is_blind = observes_nothing(behavior)
        self._sensors = {sensor: _ValueStats(sensor) for sensor in behavior.sensors}
        self._rewards = _ValueStats()

    def add(self, observations: Observations, rewards: NDArray[np.float64]) -> None:
        for values, rows in zip(self._sensors.values(), observations, strict=True):
            values.add(rows)
        self._rewards.add(rewards)

    def bad_values(self) -> Iterator[Finding]:
        if self._is_blind:
            yield self._of_agents("no-sensor", "has no sensor that sends anything")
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
        for sensor, values in () if self._is_blind else self._sensors.items():
            if values.is_zero:
                yield self._of_sensor("blank", sensor, f"sent only zeros {span}")
            elif values.is_one_colour and values.is_constant:
                yield self._of_sensor("blank", sensor, f"showed one flat colour {span}")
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
        return Finding(code, f"{self._key!r} {what}.", self._key)

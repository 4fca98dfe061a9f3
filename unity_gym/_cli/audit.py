"""Looks through play for values that spoil training."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._cli.findings import Finding
from unity_gym._cli.terminal import counted
from unity_gym._envs.rendering import camera_of
from unity_gym._episodes import TickEvents
from unity_gym._specs import BehaviorSpec, SensorSpec
from unity_gym._ticks import Observations

_HUGE_OBSERVATION, _HUGE_REWARD = 1000, 100
_ENOUGH_DECISIONS = 10  # before it means anything that something never happened


class Audit:
    """Watches turns, and keeps a few figures for each behavior."""

    def __init__(self) -> None:
        self._ledgers: dict[str, _Ledger] = {}

    def watch(self, events: TickEvents) -> None:
        """Take in the next turn."""
        for end in events.ends:
            ledger = self._ledger(end.behavior)
            ledger.add(tuple(one[None] for one in end.observation), np.array([end.reward]))
            ledger.has_ended = True
        for batch in events.decisions:
            ledger = self._ledger(batch.behavior)
            ledger.add(batch.observations, batch.rewards)
            ledger.decisions += len(batch.slots)
            for branch, choices in enumerate(batch.behavior.actions.branch_slices):
                if not batch.masks[:, choices].any(axis=1).all():
                    ledger.closed_branches.add(branch)

    def findings(self, *, is_complete: bool) -> Iterator[Finding]:
        """Yield what happened and, unless play was cut short, what never did."""
        for _, ledger in sorted(self._ledgers.items()):
            yield from ledger.faults()
            if is_complete and ledger.decisions >= _ENOUGH_DECISIONS:
                yield from ledger.lacks()

    def _ledger(self, behavior: BehaviorSpec) -> "_Ledger":
        if behavior.key not in self._ledgers:
            self._ledgers[behavior.key] = _Ledger(behavior)
        return self._ledgers[behavior.key]


class _Values:
    """One sensor's observations, or the rewards."""

    def __init__(self, sensor: SensorSpec | None = None) -> None:
        self.is_finite = self.is_constant = True
        self.is_one_colour = sensor is not None and camera_of([sensor]) is not None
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


class _Ledger:
    def __init__(self, behavior: BehaviorSpec) -> None:
        self.decisions = 0
        self.has_ended = False
        self.closed_branches: set[int] = set()
        self._key = behavior.key
        self._sensors = {sensor: _Values(sensor) for sensor in behavior.sensors}
        self._rewards = _Values()

    def add(self, observations: Observations, rewards: NDArray[np.float64]) -> None:
        for values, rows in zip(self._sensors.values(), observations, strict=True):
            values.add(rows)
        self._rewards.add(rewards)

    def faults(self) -> Iterator[Finding]:
        for sensor, values in self._sensors.items():
            if not values.is_finite:
                yield self._of_sensor("nan", sensor, "sent NaN or infinity")
            if values.peak > _HUGE_OBSERVATION and not sensor.states:
                yield self._of_sensor("huge", sensor, f"reached a magnitude of {values.peak:g}")
        if not self._rewards.is_finite:
            yield self._of_agents("nan", "got a reward of NaN or infinity")
        if self._rewards.peak > _HUGE_REWARD:
            yield self._of_agents("huge", f"got a reward of magnitude {self._rewards.peak:g}")
        for branch in sorted(self.closed_branches):
            yield self._of_agents("empty-mask", f"had every choice of branch {branch} masked")

    def lacks(self) -> Iterator[Finding]:
        span = f"in {counted(self.decisions, 'decision')}"
        for sensor, values in self._sensors.items():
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

"""The rules that find a game's mistakes in its observations, rewards and episode ends."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._reporting import counted
from unity_gym._results.findings import Finding
from unity_gym._specs import BehaviorSpec, SensorSpec, observes_nothing
from unity_gym._ticks import Observations

_HUGE_OBSERVATION, _HUGE_REWARD = 1000, 100
_LARGE_UNSCALED = 10  # the root mean square of a value that no normalizer scales
_ENOUGH_FOR_A_VALUE = 1000  # rows, to say that one value among others never changes
_MOST_NAMED = 8


class BehaviorAudit:
    """Keeps statistics of one behavior, and finds the problems in them.

    Args:
        normalize: Whether training scales the vectors, or None if that is not known.

    Attributes:
        decisions: How many it has been shown.
        episodes: How many of those ended.
    """

    def __init__(self, behavior: BehaviorSpec, normalize: bool | None = None) -> None:
        self.decisions = self.episodes = 0
        self._behavior, self._normalize = behavior, normalize
        self._sensors = {sensor: _Values(sensor) for sensor in behavior.sensors}
        self._rewards = _Values()
        self._fully_masked: set[int] = set()
        self._lengths: set[int] = set()
        self._has_terminated = False

    def add_observations(self, observations: Observations) -> None:
        """Take in a row of each sensor for each of some agents."""
        for values, rows in zip(self._sensors.values(), observations, strict=True):
            values.add(rows)

    def add_masks(self, masks: NDArray[np.bool_]) -> None:
        """Take in those of some decisions, and count the decisions."""
        self.decisions += len(masks)
        for branch, choices in enumerate(self._behavior.actions.branch_slices):
            if not masks[:, choices].any(axis=1).all():
                self._fully_masked.add(branch)

    def add_rewards(self, rewards: NDArray[np.float64]) -> None:
        """Take in what some decisions have earned."""
        self._rewards.add(rewards)

    def add_end(self, length: int, truncated: bool) -> None:
        """Take in the end of an episode."""
        self.episodes += 1
        self._lengths.add(length)
        self._has_terminated |= not truncated

    def bad_values(self) -> Iterator[Finding]:
        """Yield the problems that a single value proves."""
        if observes_nothing(self._behavior):
            yield self._of_agents("no-sensor", "has no sensor that sends any values")
        for sensor, values in self._sensors.items():
            if not values.is_finite.all():
                which = _which(sensor, ~values.is_finite)
                yield self._of_sensor("nan", sensor, f"sent NaN or infinity{which}")
            if sensor.states or sensor.dtype == np.uint8 or not values.count:
                continue
            is_scaled = self._normalize and len(sensor.shape) == 1
            is_huge = values.peaks > (np.inf if is_scaled else _HUGE_OBSERVATION)
            if self._normalize is not None and not is_scaled:
                is_huge |= values.squares / values.count > _LARGE_UNSCALED**2
            if is_huge.any():
                what = f"reached a magnitude of {values.peaks.max():g}{_which(sensor, is_huge)}"
                if self._normalize is not None:
                    cause = "scales only vectors" if self._normalize else "is false"
                    what += f", and normalize {cause}"
                yield self._of_sensor("huge", sensor, what)
        if not self._rewards.is_finite.all():
            yield self._of_agents("nan", "got a reward of NaN or infinity")
        if self._normalize is None and (peak := self._rewards.peaks.max()) > _HUGE_REWARD:
            yield self._of_agents("huge", f"got a reward of magnitude {peak:g}")
        for branch in sorted(self._fully_masked):
            yield self._of_agents("empty-mask", f"had every choice of branch {branch} masked")

    def missing_events(self) -> Iterator[Finding]:
        """Yield what should have happened in all this play, and has not."""
        span = f"in {counted(self.decisions, 'decision')}"
        for sensor, values in () if observes_nothing(self._behavior) else self._sensors.items():
            if values.is_zero:
                yield self._of_sensor("blank", sensor, f"sent only zeros {span}")
            elif values.is_one_color and not values.changes.any():
                yield self._of_sensor("blank", sensor, f"showed only one color {span}")
            elif not values.changes.any():
                yield self._of_sensor("constant", sensor, f"never changed {span}")
            elif (stuck := _stuck(sensor, values)).any():
                what = f"never changed{_which(sensor, stuck)}, {span}"
                yield self._of_sensor("constant", sensor, what)
        rewards = self._rewards
        if rewards.is_zero:
            timed_out = self.episodes and not self._has_terminated
            ends = ", and each of its episodes ran out of time" if timed_out else ""
            yield self._of_agents("no-reward", f"got no reward {span}{ends}")
        # With episodes of different lengths, the same reward pays for staying, or for haste.
        elif not rewards.changes.any() and len(self._lengths) < 2:
            yield self._of_agents("same-reward", f"got the same reward at every step {span}")
        if not self.episodes:
            yield self._of_agents("endless", f"never ended an episode {span}")

    def _of_sensor(self, code: str, sensor: SensorSpec, what: str) -> Finding:
        key = self._behavior.key
        return Finding(code, f"Sensor {sensor.key!r} of {key!r} {what}.", key, sensor.key)

    def _of_agents(self, code: str, what: str) -> Finding:
        return Finding.of_behavior(code, self._behavior.key, what)


class _Values:
    """Statistics of each value of a sensor, or of the rewards. An image counts as one value."""

    def __init__(self, sensor: SensorSpec | None = None) -> None:
        self._width = sensor.shape[-1] if sensor and 0 < len(sensor.shape) < 3 else 1
        self.count, self.is_one_color = 0, sensor is not None and sensor.is_picture
        self.is_finite, self.is_flag = np.ones((2, self._width), np.bool_)
        self.peaks, self.squares = np.zeros((2, self._width))  # of the finite ones
        self.changes = np.zeros(self._width, np.bool_)
        self._first: NDArray[Any] | None = None

    @property
    def is_zero(self) -> bool:
        return bool(self.is_finite.all() and not self.peaks.any())

    def add(self, rows: NDArray[Any]) -> None:
        if not rows.size:
            return
        if self._first is None:
            self._first = rows[0].copy()
        self.changes |= (rows != self._first).reshape(-1, self._width).any(0)
        self.is_one_color = self.is_one_color and bool((rows == rows[:, :1, :1]).all())
        columns = rows.reshape(-1, self._width)
        if rows.dtype != np.uint8:
            is_finite = np.isfinite(columns)
            columns = np.abs(columns, where=is_finite, out=np.zeros(columns.shape))
            self.is_finite &= is_finite.all(0)
            self.is_flag &= ((columns == 0) | (columns == 1)).all(0)
            self.squares += np.square(columns).sum(0)
        self.peaks = np.maximum(self.peaks, columns.max(0))
        self.count += len(columns)


def _stuck(sensor: SensorSpec, values: _Values) -> NDArray[np.bool_]:
    """Return which values of a vector never changed, but for flags that may just be rare."""
    if len(sensor.shape) != 1 or "rays" in sensor.kind or values.count < _ENOUGH_FOR_A_VALUE:
        return np.zeros(0, np.bool_)
    changing = np.flatnonzero(values.changes)
    after = np.searchsorted(changing, np.arange(len(values.changes)))
    neighbors = changing[np.clip([after - 1, after], 0, len(changing) - 1)]
    is_among_flags = values.is_flag & values.is_flag[neighbors].any(0)
    return np.asarray(~values.changes & ~is_among_flags)


def _which(sensor: SensorSpec, chosen: NDArray[np.bool_]) -> str:
    """Name the chosen values, unless they are all."""
    if chosen.all():
        return ""
    places = np.flatnonzero(chosen).tolist()
    named = ", ".join(map(str, places[:_MOST_NAMED])) + ", ..." * (len(places) > _MOST_NAMED)
    of_rows = " of its rows" * (len(sensor.shape) == 2)
    return f" at {'index' if len(places) == 1 else 'indices'} {named}{of_rows}"

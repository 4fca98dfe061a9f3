"""The one check of the numbers that enter learning: observations and rewards.

A number is unusable if it is NaN, or too large to be squared and summed as a float32. So is an
outlier, which is far above all that its sensor, or the behavior's rewards, have sent before. Large
numbers that come from the start, or that keep coming, are no outliers: they are the game's.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._reporting import Warnings
from unity_gym._spaces import BehaviorSpaces
from unity_gym._spaces.batches import AgentBatch, EpisodeEnds
from unity_gym._ticks import Observations

_LARGEST = 1e15
# An outlier is more than so many times the largest number so far, or 1 if that is more. A reward
# may well be rare and large.
_OBSERVATION_FACTOR, _REWARD_FACTOR = 1e5, 1e7
_SHARE_FROM_THE_START = 0.1  # of all ticks so far: with that many, large numbers are the game's
_REWARDS = ""  # in the place of a sensor's key


class Checked(NamedTuple):
    """The decisions or the episode ends of one behavior, with a row for each.

    Attributes:
        sensors: As they came, so also with the rows that are unusable.
        rewards: With 0 where they are unusable. So are the next two.
        reported_group_rewards: As Unity sent them.
        has_bad_sensor: True where an observation is unusable.
        has_bad_reward: The same for a reward.
    """

    sensors: Observations
    rewards: NDArray[np.float64]
    group_rewards: NDArray[np.float64]
    reported_group_rewards: NDArray[np.float64]
    has_bad_sensor: NDArray[np.bool_]
    has_bad_reward: NDArray[np.bool_]


class _Recurrence:
    """Tells what keeps coming from what comes now and then."""

    def __init__(self, rare_share: float, ticks: int) -> None:
        self._rare_share, self._ticks, self._level = rare_share, ticks, 0.0

    def add(self, share: float) -> bool:
        """Take in a tick's share of rows. True once the excess is worth all rows of `ticks`."""
        self._level = max(0.0, self._level + share - self._rare_share)
        if keeps_coming := self._level > self._ticks:
            self._level = 0.0
        return keeps_coming


class _Source:
    """One sensor of a behavior, or its rewards.

    Episode ends are counted apart from decisions. They are few, and all of them can be unusable.
    """

    def __init__(self, key: str, largest: float = 0.0, ticks: int = 0) -> None:
        self.largest, self.ticks = largest, ticks
        self._is_reward = key == _REWARDS
        self._outliers = defaultdict[bool, _Recurrence](partial(_Recurrence, 0.01, 5))
        self.faults = defaultdict[bool, _Recurrence](partial(_Recurrence, 0.05, 100))

    def unusable_rows(self, values: NDArray[Any], are_ends: bool) -> list[int]:
        self.ticks += 1
        factor = _REWARD_FACTOR if self._is_reward else _OBSERVATION_FACTOR
        limit = min(_LARGEST, factor * max(1.0, self.largest))
        if self._is_reward and not self.largest:
            limit = _LARGEST  # zeros say nothing about the size of a rare reward
        # Both find a NaN, with no temporary array, and several times faster than `max`.
        peak = max(values.item(values.argmax()), -values.item(values.argmin()))
        if peak <= limit:
            self.largest = max(self.largest, peak)
            self._outliers[are_ends].add(0.0)
            return []
        peaks = np.abs(values).reshape(len(values), -1).max(1)
        share = np.count_nonzero((peaks > limit) & (peaks <= _LARGEST)) / len(peaks)
        if self._outliers[are_ends].add(share) or share >= _SHARE_FROM_THE_START * self.ticks:
            limit = _LARGEST
        is_usable = peaks <= limit
        self.largest = max(self.largest, float(peaks.max(initial=0, where=is_usable)))
        return np.flatnonzero(~is_usable).tolist()


class NumberGate:
    """Finds the unusable numbers of each behavior, warns of them, and stops if they keep coming.

    Args:
        warnings: The env's, which has a warning of its own for an observation of NaN.
    """

    def __init__(self, warnings: Warnings) -> None:
        self._warnings = warnings
        self._sources: defaultdict[str, dict[str, _Source]] = defaultdict(dict)

    def check(
        self, behavior: str, rows: AgentBatch | EpisodeEnds, spaces: BehaviorSpaces | None
    ) -> Checked:
        """Check one tick's decisions or ends. There must be at least one.

        Args:
            spaces: None for a behavior without a learner. Only its group rewards are checked,
                since its groupmates may learn from them.

        Raises:
            ValueError: Unusable numbers keep coming.
        """
        has_bad_sensor, has_bad_reward = np.zeros((2, len(rows)), np.bool_)
        sensors = spaces.observations.sensor_values(rows.observations) if spaces else ()
        for sensor, values in zip(
            spaces.observations.sensors if spaces else (), sensors, strict=True
        ):
            if values.dtype.kind == "f" and values.size:
                self._mark(has_bad_sensor, behavior, sensor.key, values, rows)
        reported = getattr(rows, "reported_group_rewards", rows.group_rewards)
        rewards = rows.rewards, rows.group_rewards, reported
        if columns := rewards[0 if spaces else 1 : 3 if np.count_nonzero(rows.groups) else 1]:
            self._mark(has_bad_reward, behavior, _REWARDS, np.array(columns).T, rows)
        own, of_group, reported = (
            [np.where(has_bad_reward, 0.0, each) for each in rewards]
            if np.count_nonzero(has_bad_reward)
            else rewards
        )
        return Checked(sensors, own, of_group, reported, has_bad_sensor, has_bad_reward)

    def state(self) -> dict[str, dict[str, tuple[float, int]]]:
        """Return how large the numbers have been, so that a later run knows an outlier at once."""
        return {
            behavior: {key: (source.largest, source.ticks) for key, source in sources.items()}
            for behavior, sources in self._sources.items()
        }

    def load_state(self, state: Mapping[str, Mapping[str, tuple[float, int]]]) -> None:
        """Take over what `state` returned."""
        for behavior, sources in state.items():
            self._sources[behavior] = {key: _Source(key, *own) for key, own in sources.items()}

    def _mark(
        self,
        is_bad: NDArray[np.bool_],
        behavior: str,
        key: str,
        values: NDArray[Any],
        rows: AgentBatch | EpisodeEnds,
    ) -> None:
        sources, are_ends = self._sources[behavior], isinstance(rows, EpisodeEnds)
        source = sources.get(key) or sources.setdefault(key, _Source(key))
        unusable = source.unusable_rows(values, are_ends)
        keeps_coming = source.faults[are_ends].add(len(unusable) / len(values))
        if not unusable:
            return
        is_bad[unusable] = True
        row = values[unusable[0]]
        value = row.item(np.abs(row).argmax())
        number = "NaN" if np.isnan(value) else f"{value:.3g}"
        event = "got a reward of" if key == _REWARDS else f"had in its sensor {key!r} the value"
        fault = f"The agent of {behavior!r} in slot {rows.slots[unusable[0]]} {event} {number}"
        fault += " as its episode ended." if are_ends else "."
        advice = "Look in the game for a division by zero, or for a value that grows without limit."
        if keeps_coming:
            raise ValueError(
                f"{fault} Such numbers keep coming, and nothing can be learned from them. {advice}"
            )
        self._warnings.once(
            "nan" if key != _REWARDS and np.isnan(value) else ("unusable", behavior, key),
            f"{fault} The largest so far was {source.largest:.3g}. The steps with such a number "
            f"are left out of learning. {advice}",
        )

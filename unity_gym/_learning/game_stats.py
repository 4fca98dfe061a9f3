"""The game's statistics for a log, each summed up as the game asked."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from unity_gym._connection.protocol.side_channel_manager import MAX_STAT_KEYS, MAX_VALUES_PER_STAT
from unity_gym._reporting import one_line
from unity_gym.side_channels import StatsAggregationMethod


@dataclass(slots=True)
class _Statistic:
    method: StatsAggregationMethod
    total: float = 0.0
    count: int = 0
    newest: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_VALUES_PER_STAT))


class GameStats:
    """The values that all players have sent since the last entry of the log, in bounded memory."""

    def __init__(self) -> None:
        self._statistics: dict[str, _Statistic] = {}

    def add(self, key: str, value: float, method: StatsAggregationMethod) -> None:
        """Take in one value."""
        if key not in self._statistics:
            if len(self._statistics) == MAX_STAT_KEYS:
                return
            self._statistics[key] = _Statistic(method)
        statistic = self._statistics[key]
        statistic.total += value
        statistic.count += 1
        if method is not StatsAggregationMethod.HISTOGRAM:
            statistic.newest.clear()
        statistic.newest.append(value)

    def take(self) -> dict[str, float | NDArray[np.float64]]:
        """Return each under the game's own name, and begin again. A histogram also has its mean."""
        statistics, self._statistics = self._statistics, {}
        values: dict[str, float | NDArray[np.float64]] = {}
        for key, each in statistics.items():
            name, newest = one_line(key), np.array(each.newest)
            values[name] = each.total / each.count
            if each.method is StatsAggregationMethod.SUM:
                values[name] = each.total
            elif each.method is StatsAggregationMethod.MOST_RECENT:
                values[name] = each.newest[-1]
            elif each.method is StatsAggregationMethod.HISTOGRAM and np.isfinite(newest).any():
                values[f"{name}_hist"] = newest[np.isfinite(newest)]
        return values

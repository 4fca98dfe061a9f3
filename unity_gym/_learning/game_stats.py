"""The game's statistics in a model's log, each summed up as the game asked."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
from stable_baselines3.common.logger import Logger

from unity_gym._connection.protocol.side_channel_manager import MAX_STAT_KEYS, MAX_VALUES_PER_STAT
from unity_gym._reporting import one_line
from unity_gym.side_channels import StatsAggregationMethod

_TEXT_OUTPUTS = ("stdout", "log")
_LONGEST_TEXT_KEY = 32  # the table cuts longer ones short, and raises if two are then equal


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

    def record(self, logger: Logger) -> None:
        """Record each under the game's own name, and begin again. A histogram also has its mean."""
        statistics, self._statistics = self._statistics, {}
        for key, each in statistics.items():
            value = each.total / each.count
            if each.method is StatsAggregationMethod.SUM:
                value = each.total
            elif each.method is StatsAggregationMethod.MOST_RECENT:
                value = each.newest[-1]
            record(logger, key, value)
            values = np.array(each.newest)
            if each.method is StatsAggregationMethod.HISTOGRAM and np.isfinite(values).any():
                finite = values[np.isfinite(values)]
                logger.record(f"{one_line(key)}_hist", finite, (*_TEXT_OUTPUTS, "json", "csv"))


def record(logger: Logger, key: str, value: float) -> None:
    """Record a number under a name that comes from the game or the user."""
    key = one_line(key)
    logger.record(
        key, value, _TEXT_OUTPUTS if len(key.split("/", 1)[-1]) > _LONGEST_TEXT_KEY else None
    )

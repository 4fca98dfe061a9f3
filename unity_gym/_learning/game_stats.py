"""The game's statistics for a log, each summed up as the game asked."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unity_gym._connection.protocol.side_channel_manager import MAX_STAT_KEYS, MAX_VALUES_PER_STAT
from unity_gym._reporting import Warnings, one_line
from unity_gym.side_channels import StatsAggregationMethod

_HISTOGRAM_LIMIT = 1e19  # TensorBoard's bins end below 1e20, and it raises if all are empty


@dataclass(slots=True)
class _Statistic:
    method: StatsAggregationMethod
    total: float = 0.0
    count: int = 0
    newest: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_VALUES_PER_STAT))


class GameStats:
    """The values that all players have sent since the last entry of the log, in bounded memory.

    Args:
        warnings: Says what is not logged as it came. Several logs of one game can share it.
    """

    def __init__(self, warnings: Warnings | None = None) -> None:
        self._warnings = warnings or Warnings()
        self._statistics: dict[str, _Statistic] = {}

    def add(self, key: str, value: float, method: StatsAggregationMethod) -> None:
        """Take in one value."""
        if key not in self._statistics:
            if len(self._statistics) == MAX_STAT_KEYS:
                self._warnings.once(
                    "many statistics",
                    f"The statistic {key!r} is not logged, nor are any others after the first "
                    f"{MAX_STAT_KEYS:,} names in an entry of the log. Use fewer names in the game.",
                )
                return
            self._statistics[key] = _Statistic(method)
        statistic = self._statistics[key]
        statistic.total += value
        statistic.count += 1
        if method is not StatsAggregationMethod.HISTOGRAM:
            statistic.newest.clear()
        statistic.newest.append(value)

    def take(
        self, is_taken: Callable[[str], bool] = lambda name: False
    ) -> dict[str, float | NDArray[np.float64]]:
        """Return each under the game's own name, and begin again. A histogram also has its mean.

        Args:
            is_taken: Whether the log uses a name itself. The game's then begins with `Game/`.
        """
        statistics, self._statistics = self._statistics, {}
        entries: list[tuple[str, float | NDArray[np.float64]]] = []
        for key, each in statistics.items():
            name, value = one_line(key), each.total / each.count
            if each.method is StatsAggregationMethod.SUM:
                value = each.total
            elif each.method is StatsAggregationMethod.MOST_RECENT:
                value = each.newest[-1]
            entries.append((name, value))
            is_histogram = each.method is StatsAggregationMethod.HISTOGRAM
            if is_histogram and len(samples := self._histogram(name, np.array(each.newest))):
                entries.append((f"{name}_hist", samples))
        values: dict[str, float | NDArray[np.float64]] = {}
        for wanted, entry in entries:
            name = wanted
            while name in values or is_taken(name):
                name = f"Game/{name}"
            if name != wanted:
                self._warnings.once(
                    ("statistic's name", wanted),
                    f"The game's statistic {wanted!r} is logged as {name!r}: its name is in use.",
                )
            values[name] = entry
        return values

    def _histogram(self, name: str, samples: NDArray[np.float64]) -> NDArray[np.float64]:
        if not (np.abs(samples) <= _HISTOGRAM_LIMIT).all():
            self._warnings.once(
                "histogram",
                f"The statistic {name!r} has values that a histogram cannot show. Those larger "
                f"than {_HISTOGRAM_LIMIT:g} are drawn at that size, and NaN is left out.",
            )
        return histogram_samples(samples)


def histogram_samples(values: ArrayLike) -> NDArray[np.float64]:
    """Return the values as TensorBoard can draw them."""
    samples = np.asarray(values, np.float64)
    return samples[~np.isnan(samples)].clip(-_HISTOGRAM_LIMIT, _HISTOGRAM_LIMIT)

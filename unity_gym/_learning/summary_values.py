"""The numbers of a summary, by TensorBoard tag."""

from collections import Counter
from typing import Any


class MeanValues:
    """The mean of each tag's values since the last summary."""

    def __init__(self) -> None:
        self._totals: dict[str, Any] = {}
        self._counts = Counter[str]()

    def add(self, tag: str, total: Any, count: int = 1) -> None:
        """Take in the sum of `count` values. It may be a detached tensor, which is read later."""
        if count:
            self._totals[tag] = self._totals.get(tag, 0.0) + total
            self._counts[tag] += count

    def take(self) -> dict[str, float]:
        """Return the means, and begin again."""
        means = {tag: float(total) / self._counts[tag] for tag, total in self._totals.items()}
        self._totals.clear()
        self._counts.clear()
        return means

"""Returns and lengths of finished episodes."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.table import Table

from unity_gym._cli.terminal import plain
from unity_gym._episodes import TickEvents

_COLUMNS = {
    "episodes": ("Episodes", "d"),
    "truncated": ("Truncated", "d"),
    "mean_return": ("Mean return", ".3f"),
    "min_return": ("Min", ".3f"),
    "max_return": ("Max", ".3f"),
    "mean_length": ("Mean length", ".1f"),
}


@dataclass
class _EpisodeScore:
    total_reward: float = 0
    length: int = 0
    truncated: bool = False


class Scores:
    """Keeps the first `wanted` episodes to end.

    Attributes:
        episodes: How many it has kept.
        steps: One for each decision.
    """

    def __init__(self, wanted: int) -> None:
        self.episodes = self.steps = 0
        self._wanted = wanted
        self._playing: defaultdict[int, _EpisodeScore] = defaultdict(_EpisodeScore)
        self._finished: defaultdict[str, list[_EpisodeScore]] = defaultdict(list)

    def add_tick(self, events: TickEvents) -> None:
        """Take in the next tick."""
        for end in events.ends[: self._wanted - self.episodes]:
            episode = self._playing.pop(end.slot, _EpisodeScore())
            episode.total_reward += end.reward
            episode.truncated = end.truncated
            self._finished[end.behavior.key].append(episode)
            self.episodes += 1
        for batch in events.decisions:
            self.steps += len(batch.slots)
            for slot, reward in zip(batch.slots, batch.rewards.tolist(), strict=True):
                self._playing[slot].total_reward += reward
                self._playing[slot].length += 1

    def as_data(self) -> list[dict[str, Any]]:
        """Return each behavior's figures, with None for NaN and infinity, which JSON lacks."""
        return [
            {"key": key} | {name: x if math.isfinite(x) else None for name, x in figures.items()}
            for key, figures in self._figures().items()
        ]

    def as_table(self) -> Table:
        """Return a row for each behavior."""
        table = Table(box=None, pad_edge=False)
        table.add_column("Behavior", overflow="fold")
        for heading, _ in _COLUMNS.values():
            table.add_column(heading, justify="right", overflow="fold")
        for key, figures in self._figures().items():
            table.add_row(plain(key), *(format(x, _COLUMNS[n][1]) for n, x in figures.items()))
        return table

    def _figures(self) -> dict[str, dict[str, float]]:
        return {key: _figures_of(self._finished[key]) for key in sorted(self._finished)}


def _figures_of(episodes: list[_EpisodeScore]) -> dict[str, float]:
    returns = np.array([episode.total_reward for episode in episodes])
    return {
        "episodes": len(episodes),
        "truncated": sum(episode.truncated for episode in episodes),
        "mean_return": returns.mean(),
        "min_return": returns.min(),
        "max_return": returns.max(),
        "mean_length": sum(episode.length for episode in episodes) / len(episodes),
    }

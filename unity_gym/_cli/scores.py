"""Returns, lengths and results of finished episodes."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from rich.table import Table

from unity_gym._cli.terminal import json_number, plain_line
from unity_gym._results.counted_episodes import EpisodeScore

_RETURNS = {
    "episodes": ("Episodes", "d"),
    "truncated": ("Truncated", "d"),
    "mean_return": ("Mean return", ".3f"),
    "min_return": ("Min", ".3f"),
    "max_return": ("Max", ".3f"),
    "mean_length": ("Mean length", ".1f"),
}
_RESULTS = {"wins": ("Wins", "d"), "draws": ("Draws", "d"), "losses": ("Losses", "d")}


class Scores:
    """Each behavior's figures. For a match, they include wins, draws and losses."""

    def __init__(self, episodes: Iterable[EpisodeScore], *, is_match: bool) -> None:
        by_key: dict[str, list[EpisodeScore]] = {}
        for episode in episodes:
            by_key.setdefault(episode.key, []).append(episode)
        self._figures = {
            key: _returns_of(own) | (_results_of(own) if is_match else {})
            for key, own in sorted(by_key.items())
        }
        self._tables = [_RETURNS, _RESULTS] if is_match else [_RETURNS]

    def as_data(self) -> list[dict[str, Any]]:
        """Return each behavior's figures, for JSON."""
        return [
            {"key": key} | {name: json_number(x) for name, x in figures.items()}
            for key, figures in self._figures.items()
        ]

    def as_tables(self) -> list[Table]:
        """Return tables with a row for each behavior, or none if no episode has ended."""
        return list(map(self._table, self._tables)) if self._figures else []

    def _table(self, columns: dict[str, tuple[str, str]]) -> Table:
        table = Table(box=None, pad_edge=False)
        table.add_column("Behavior", overflow="fold")
        for heading, _ in columns.values():
            table.add_column(heading, justify="right", overflow="fold")
        for key, figures in self._figures.items():
            cells = (format(figures[name], form) for name, (_, form) in columns.items())
            table.add_row(plain_line(key), *cells)
        return table


def _returns_of(episodes: list[EpisodeScore]) -> dict[str, float]:
    returns = np.array([episode.total_reward for episode in episodes])
    return {
        "episodes": len(episodes),
        "truncated": sum(episode.truncated for episode in episodes),
        "mean_return": returns.mean(),
        "min_return": returns.min(),
        "max_return": returns.max(),
        "mean_length": sum(episode.length for episode in episodes) / len(episodes),
    }


def _results_of(episodes: list[EpisodeScore]) -> dict[str, float]:
    results = Counter(episode.result for episode in episodes)
    return {"wins": results["win"], "draws": results["draw"], "losses": results["loss"]}

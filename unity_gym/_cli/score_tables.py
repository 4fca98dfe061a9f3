"""The scores of finished episodes, as tables and as JSON."""

import math
from collections.abc import Iterable
from typing import Any

from rich.table import Table

from unity_gym._cli.terminal import empty_table, json_number, plain_line
from unity_gym._results.counted_episodes import EpisodeScore
from unity_gym._results.scores import by_behavior, results_of, scores_of

_RETURNS = {
    "episodes": ("Episodes", "d"),
    "truncated": ("Truncated", "d"),
    "mean_return": ("Mean return", ".3f"),
    "min_return": ("Min", ".3f"),
    "max_return": ("Max", ".3f"),
    "mean_length": ("Mean length", ".1f"),
}
_SPREAD = {
    "std_return": ("Standard deviation", ".3f"),
    "interval": ("95% interval of the mean", ""),
}
_RESULTS = {"wins": ("Wins", "d"), "draws": ("Draws", "d"), "losses": ("Losses", "d")}


class ScoreTables:
    """Each behavior's figures. For a match, they include wins, draws and losses."""

    def __init__(self, episodes: Iterable[EpisodeScore], *, is_match: bool) -> None:
        self._figures: dict[str, dict[str, Any]] = {
            key: _returns_of(own) | (results_of(own) if is_match else {})
            for key, own in by_behavior(episodes).items()
        }
        self._tables = [_RETURNS, _RESULTS, _SPREAD] if is_match else [_RETURNS, _SPREAD]

    def as_data(self) -> list[dict[str, Any]]:
        """Return each behavior's figures, for JSON."""
        return [
            {"key": key}
            | {
                name: list(map(json_number, x)) if name == "interval" else json_number(x)
                for name, x in figures.items()
            }
            for key, figures in self._figures.items()
        ]

    def as_tables(self) -> list[Table]:
        """Return tables with a row for each behavior, or none if no episode has ended."""
        return list(map(self._table, self._tables)) if self._figures else []

    def _table(self, columns: dict[str, tuple[str, str]]) -> Table:
        table = empty_table(["Behavior"], [heading for heading, _ in columns.values()])
        for key, figures in self._figures.items():
            cells = (
                format(figures[name], form) if form else interval_text(figures[name])
                for name, (_, form) in columns.items()
            )
            table.add_row(plain_line(key), *cells)
        return table


def interval_text(interval: tuple[float, float]) -> str:
    """Return, for example, "0.912 to 0.988"."""
    return "{:.3f} to {:.3f}".format(*interval) if math.isfinite(interval[0]) else "unknown"


def _returns_of(episodes: list[EpisodeScore]) -> dict[str, Any]:
    scores = scores_of(episodes)
    return {
        "episodes": len(episodes),
        "truncated": int(scores.truncated.sum()),
        "mean_return": scores.mean,
        "std_return": scores.std,
        "interval": scores.interval,
        "min_return": scores.returns.min(),
        "max_return": scores.returns.max(),
        "mean_length": scores.lengths.mean(),
    }

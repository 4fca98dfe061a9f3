"""Ranks models: by their returns on the same seed, or by a round robin between two teams."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import TypeAlias

import numpy as np

from unity_gym._results.counted_episodes import EpisodeScore
from unity_gym._results.scores import Scores, mean_interval, results_of, scores_of

Play: TypeAlias = Callable[[dict[str, str]], list[EpisodeScore]]  # a model for each key, or ""

_MEAN_ELO, _ELO_SCALE = 1200, 400
_POINTS = {"win": 1.0, "draw": 0.5, "loss": 0.0}
_ITERATIONS = 1000


@dataclass(frozen=True)
class Ranked:
    """One model's place.

    Attributes:
        is_near_best: Whether chance can explain its distance from the first.
        is_near_next: The same for its lead over the next one.
        results: Its wins, draws and losses, in a round robin.
    """

    model: str
    scores: Scores
    is_near_best: bool
    is_near_next: bool
    elo: float | None = None
    results: dict[str, int] | None = None


def ranked_by_return(models: Sequence[str], play: Play) -> list[Ranked]:
    """Return the models, best first."""
    scores = {model: scores_of(play({"": model})) for model in models}
    order = sorted(models, key=lambda model: -np.nan_to_num(scores[model].mean, nan=-math.inf))
    near = _nearness([scores[model].interval for model in order])
    return [Ranked(model, scores[model], *own) for model, own in zip(order, near, strict=True)]


def ranked_by_elo(models: Sequence[str], teams: Sequence[str], play: Play) -> list[Ranked]:
    """Let each model play each other one as both of the two teams, and return them, best first."""
    episodes: list[list[EpisodeScore]] = [[] for _ in models]
    points = np.zeros((len(models), len(models)))  # of the row's model, against the column's
    for pair in permutations(range(len(models)), 2):
        seats = dict(zip(teams, pair, strict=True))
        for episode in play({team: models[index] for team, index in seats.items()}):
            own = seats[episode.key]
            episodes[own].append(episode)
            points[own, sum(pair) - own] += _POINTS.get(str(episode.result), 0)
    if not all(episodes):
        raise ValueError("One team ended no episode. Ask for more with --episodes.")
    ratings = _ratings(points)
    order = np.argsort(-ratings, kind="stable").tolist()
    earned = [np.array([_POINTS[x.result] for x in episodes[at] if x.result]) for at in order]
    near = _nearness([mean_interval(own, range(len(own))) for own in earned])
    return [
        Ranked(models[at], scores_of(episodes[at]), *x, ratings.item(at), results_of(episodes[at]))
        for at, x in zip(order, near, strict=True)
    ]


def _nearness(intervals: Sequence[tuple[float, float]]) -> list[tuple[bool, bool]]:
    """Two means are near if the 95% interval of their difference includes 0."""

    def is_near(first: int, second: int) -> bool:
        (low, high), (other_low, other_high) = intervals[first], intervals[second]
        distance = abs(low + high - other_low - other_high)
        return not distance > math.hypot(high - low, other_high - other_low)

    last = len(intervals) - 1
    return [(is_near(0, at), at < last and is_near(at, at + 1)) for at in range(last + 1)]


def _ratings(points: np.ndarray) -> np.ndarray:
    """Return the Elo ratings that make the results most likely (Hunter, 2004)."""
    points = points + (1 - np.eye(len(points))) / 2  # a draw more, so that no rating is infinite
    games, strengths = points + points.T, np.ones(len(points))
    for _ in range(_ITERATIONS):
        strengths = np.sqrt(
            strengths * points.sum(1) / (games / np.add.outer(strengths, strengths)).sum(1)
        )
    ratings: np.ndarray = _ELO_SCALE * np.log10(strengths)
    return np.asarray(_MEAN_ELO + ratings - ratings.mean())

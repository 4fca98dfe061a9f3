"""The returns of a behavior's episodes, and how sure their mean is."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from unity_gym._results.counted_episodes import EpisodeScore

# By degrees of freedom, where the series in `_student_t` is too far off.
_T_OF_FEW = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}


@dataclass(frozen=True, eq=False)
class Scores:
    """How one behavior played. The arrays have a value for each episode.

    Attributes:
        returns: The sum of the rewards, with those of the agent's group.
        lengths: The number of decisions.
        truncated: True where a time limit ended the episode.
        mean: The mean return.
        std: The returns' standard deviation. It is NaN for a single episode.
        interval: The 95% confidence interval of the mean, by Student's t. A group's game counts as
            one sample, since its members' returns go together. With one sample, it is unbounded.
    """

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    truncated: NDArray[np.bool_]
    mean: float
    std: float
    interval: tuple[float, float]

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"Scores(mean={self.mean:.4g}, std={self.std:.4g}, interval=({low:.4g}, {high:.4g}), "
            f"episodes={len(self.returns)})"
        )


def by_behavior(episodes: Iterable[EpisodeScore]) -> dict[str, list[EpisodeScore]]:
    """Return the episodes of each behavior's key, with the keys in order."""
    by_key: dict[str, list[EpisodeScore]] = {}
    for episode in episodes:
        by_key.setdefault(episode.key, []).append(episode)
    return dict(sorted(by_key.items()))


@np.errstate(invalid="ignore", over="ignore")  # a game can send NaN and infinity
def scores_of(episodes: Sequence[EpisodeScore]) -> Scores:
    """Return the scores of at least one episode."""
    returns = np.array([episode.total_reward for episode in episodes], np.float64)
    return Scores(
        returns,
        np.array([episode.length for episode in episodes], np.int64),
        np.array([episode.truncated for episode in episodes]),
        float(returns.mean()),
        float(returns.std(ddof=1)) if len(returns) > 1 else math.nan,
        mean_interval(returns, [episode.game for episode in episodes]),
    )


def results_of(episodes: Iterable[EpisodeScore]) -> dict[str, int]:
    """Return the number of "wins", "draws" and "losses"."""
    results = Counter(episode.result for episode in episodes)
    return {"wins": results["win"], "draws": results["draw"], "losses": results["loss"]}


def mean_interval(values: NDArray[np.float64], games: Sequence[Hashable]) -> tuple[float, float]:
    """Return the 95% interval of the mean. Only values of different games are independent."""
    numbers = {game: number for number, game in enumerate(dict.fromkeys(games))}
    if (count := len(numbers)) < 2:
        return -math.inf, math.inf
    mean = float(values.mean())
    deviations = np.bincount([numbers[game] for game in games], values - mean)
    error = math.sqrt(np.square(deviations).sum() * count / (count - 1)) / len(values)
    margin = _student_t(count - 1) * error
    return mean - margin, mean + margin


def _student_t(freedom: int) -> float:
    """Return the 97.5th percentile, by Fisher's series (Abramowitz and Stegun, 26.7.5)."""
    z = NormalDist().inv_cdf(0.975)
    terms = [
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    ]
    series: float = z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    return _T_OF_FEW.get(freedom, series)

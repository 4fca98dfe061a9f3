"""Distributions that Unity draws a parameter from, anew each time that the game reads it."""

from collections.abc import Sequence
from dataclasses import dataclass

from unity_gym.side_channels._checks import checked_finite, checked_int32


@dataclass(frozen=True)
class UniformSampler:
    """Any value from `min_value` to `max_value`.

    Without a `seed`, each player draws its own sequence, which follows from the env's seed.
    """

    min_value: float
    max_value: float
    seed: int | None = None

    def __post_init__(self) -> None:
        low, high = _checked_range(self.min_value, self.max_value)
        _settle(self, min_value=low, max_value=high)


@dataclass(frozen=True)
class GaussianSampler:
    """A normal distribution. For `seed`, see `UniformSampler`."""

    mean: float
    st_dev: float
    seed: int | None = None

    def __post_init__(self) -> None:
        st_dev = checked_finite(self.st_dev, "st_dev")
        if st_dev < 0:
            raise ValueError(f"st_dev must not be negative, and is {st_dev}.")
        _settle(self, mean=checked_finite(self.mean, "mean"), st_dev=st_dev)


@dataclass(frozen=True)
class MultiRangeSampler:
    """Any value in one of the (min, max) `intervals`, each as likely as it is wide.

    For `seed`, see `UniformSampler`.
    """

    intervals: Sequence[tuple[float, float]]
    seed: int | None = None

    def __post_init__(self) -> None:
        try:
            pairs = [(low, high) for low, high in self.intervals]
        except (TypeError, ValueError):
            raise TypeError(
                f"intervals must be (min, max) pairs, not {self.intervals!r}."
            ) from None
        intervals = tuple(_checked_range(low, high) for low, high in pairs)
        if not any(low < high for low, high in intervals):
            raise ValueError(f"intervals must include one wider than zero, unlike {intervals}.")
        _settle(self, intervals=intervals)


Sampler = UniformSampler | GaussianSampler | MultiRangeSampler


def _checked_range(min_value: object, max_value: object) -> tuple[float, float]:
    low, high = checked_finite(min_value, "min_value"), checked_finite(max_value, "max_value")
    if low > high:
        raise ValueError(f"min_value {low} is above max_value {high}.")
    return low, high


def _settle(sampler: Sampler, **fields: object) -> None:
    """Check the seed, and store plain values, so that equal samplers compare and hash alike."""
    if sampler.seed is not None:
        fields["seed"] = checked_int32(sampler.seed, "seed")
    for name, value in fields.items():
        object.__setattr__(sampler, name, value)

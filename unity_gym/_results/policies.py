"""What plays each behavior while it is scored: a model, a function, or random actions."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from unity_gym._envs.interface import Chooser, PendingDecisions, random_chooser
from unity_gym._reporting import did_you_mean, option_name
from unity_gym._runner.episodes import TickEvents
from unity_gym._specs import for_behavior, split_key
from unity_gym._ticks import Actions


class Policy(NamedTuple):
    """A model's file, or None; and whether its `actions` are "best", "sampled" or "random"."""

    file: str | None
    actions: str
    choose: Chooser


class Policies:
    """A policy for each behavior. The key "" is for all others, which otherwise act at random.

    Attributes:
        is_match: Whether any behavior has a policy of its own.
        used: The policy of each behavior key that has requested a decision.
    """

    def __init__(
        self,
        sources: Mapping[str, str | os.PathLike[str] | Chooser],
        *,
        sample: bool,
        seed: int | None,
    ) -> None:
        # With equal seeds, two models would draw the same random numbers.
        seeds = np.random.default_rng(seed).integers(1, 2**30, len(sources)).tolist()
        self._named = {
            behavior: _policy(sources[behavior], sample, own_seed)
            for behavior, own_seed in zip(sorted(sources), seeds, strict=True)
        }
        self._default = self._named.pop("", Policy(None, "random", random_chooser(seed)))
        self.is_match = bool(self._named)
        self.used: dict[str, Policy] = {}

    def choose(self, pending: PendingDecisions) -> Actions:
        """Return the actions of the behavior's policy."""
        return for_behavior(self._named, pending.batch.behavior, self._default).choose(pending)

    def add_tick(self, events: TickEvents) -> None:
        """Process the next tick."""
        for behavior in [e.behavior for e in events.ends] + [b.behavior for b in events.decisions]:
            self.used[behavior.key] = for_behavior(self._named, behavior, self._default)

    def mistake(self) -> ValueError | None:
        """Return an error if a named behavior never played. Call it after the run."""
        known = {*self.used, *(split_key(key)[0] for key in self.used)}
        if (name := min(self._named.keys() - known, default=None)) is None:
            return None
        return ValueError(
            f"{option_name('policy')} names {name!r}, but the behaviors that played are "
            f"{sorted(self.used)}." + did_you_mean(name, known)
        )


def _policy(source: str | os.PathLike[str] | Chooser, sample: bool, seed: int) -> Policy:
    if callable(source):
        return Policy(None, "own", source)
    from unity_gym.onnx._runtime.policy import model_chooser  # an extra

    file = os.fspath(source)
    choose, samples = model_chooser(file, deterministic=not sample, seed=seed)
    return Policy(file, "sampled" if samples else "best", choose)

"""What plays each behavior in `unity-gym run`: a model from `--policy`, or random actions."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from unity_gym._envs.base_env import Chooser, PendingDecisions, random_chooser
from unity_gym._files import expanded_path
from unity_gym._reporting import did_you_mean
from unity_gym._runner.episodes import TickEvents
from unity_gym._specs import for_behavior, split_key
from unity_gym._ticks import Actions

_MOST_NEARBY = 5


class Policy(NamedTuple):
    """A model's file, or None; and whether its `actions` are "best", "sampled" or "random"."""

    file: str | None
    actions: str
    choose: Chooser


class Policies:
    """The policies that `words` name, each as FILE or BEHAVIOR=FILE.

    Attributes:
        is_match: Whether any behavior has a model of its own.
        used: The policy of each behavior key that has requested a decision.
    """

    def __init__(self, words: Iterable[str], *, sample: bool, seed: int | None) -> None:
        files: dict[str, str] = {}
        for behavior, file in map(_behavior_and_file, words):
            if behavior in files:
                whom = repr(behavior) if behavior else "all agents"
                raise ValueError(
                    f"--policy gives two models for {whom}. "
                    "To play one against another, name a behavior for each: BEHAVIOR=FILE."
                )
            files[behavior] = file
        # With equal seeds, two models would draw the same random numbers.
        seeds = np.random.default_rng(seed).integers(1, 2**30, len(files)).tolist()
        self._named = {
            behavior: _model(files[behavior], sample, own_seed)
            for behavior, own_seed in zip(sorted(files), seeds, strict=True)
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
        for name in sorted(self._named.keys() - known):
            return ValueError(
                f"--policy names {name!r}, but the behaviors that played are {sorted(self.used)}."
                + did_you_mean(name, known)
            )
        return None


def _behavior_and_file(word: str) -> tuple[str, str]:
    """Split BEHAVIOR=FILE. Both parts may contain "=", so take the longest file that exists."""
    signs = [found.start() for found in re.finditer(r"(?<!\?team)=", word) if found.start()]
    readings = [("", word), *((word[:at], word[at + 1 :]) for at in signs)]
    for behavior, file in readings:
        with suppress(OSError, ValueError):  # too long for a name, or an unknown ~user
            path = expanded_path(file)
            if path.exists() and not path.is_dir():
                return behavior, str(path)
    tried = " or ".join(repr(file) for _, file in reversed(readings))
    message = f"There is no file {tried}. --policy takes FILE or BEHAVIOR=FILE."
    with suppress(OSError, ValueError):
        path = expanded_path(readings[-1][1])
        if nearby := sorted(map(str, (path if path.is_dir() else path.parent).glob("*.onnx"))):
            message += f" Models nearby: {', '.join(map(repr, nearby[:_MOST_NEARBY]))}."
    raise FileNotFoundError(message)


def _model(file: str, sample: bool, seed: int) -> Policy:
    from unity_gym.onnx._runtime.policy import model_chooser  # an extra

    choose, samples = model_chooser(file, deterministic=not sample, seed=seed)
    return Policy(file, "sampled" if samples else "best", choose)

"""A demonstration in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from unity_gym._options import checked_choice

Alignment: TypeAlias = Literal["recorder", "trainer"]
ImageOrder: TypeAlias = Literal["hwc", "chw"]


@dataclass(eq=False, repr=False)
class Episode:
    """One agent's n steps. `len(episode)` is n, and `episode[a:b]` is a run of them.

    Observations and actions are batched as a vector env's are: an array, or a dict of arrays.

    Attributes:
        observations: n + 1 of them.
        actions: n of them. Each answers the observation with its index.
        rewards: (n,) What followed each action, group reward included.
        terminated: Whether the game ended the episode.
        truncated: Whether a step limit or an interruption did. With neither, recording stopped.
        action_masks: (n, sum of the branches) True where a choice was allowed. None allows all.
        group_rewards: (n,) The group's part of `rewards`. None stands for zeros.
    """

    observations: Any
    actions: Any
    rewards: NDArray[np.float64]
    terminated: bool = False
    truncated: bool = False
    action_masks: NDArray[np.bool_] | None = None
    group_rewards: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, steps: slice) -> "Episode":
        """Return these steps, in views of the same arrays. Only a run with the last step ends."""
        if not isinstance(steps, slice) or steps.step not in (None, 1):
            raise TypeError(f"An episode takes a run of steps, such as [10:50], not {steps!r}.")
        start, stop, _ = steps.indices(len(self))
        stop = max(start, stop)
        run, has_end = slice(start, stop), stop == len(self)
        return Episode(
            _rows(self.observations, slice(start, stop + 1)),
            _rows(self.actions, run),
            self.rewards[run],
            self.terminated and has_end,
            self.truncated and has_end,
            _rows(self.action_masks, run),
            _rows(self.group_rewards, run),
        )

    def __repr__(self) -> str:
        outcome = (
            "truncated" if self.truncated else "terminated" if self.terminated else "unfinished"
        )
        return f"<Episode of {len(self)} steps, return {np.sum(self.rewards):g}, {outcome}>"


@dataclass(eq=False)
class Demo:
    """Episodes of one behavior.

    Attributes:
        behavior_name: As Unity stored it, with any `?team=N`.
        observation_space: What an env gives for this behavior, without flatten options.
        action_space: Likewise.
        episodes: In the order of their recording. Each has at least one step.
        image_shape_order: How the game declares an image's shape: `"hwc"` in packages below 3, and
            `"chw"` from then on. `write` follows it. The arrays are always height, width, channel.
        env_spec: How to make an env with these spaces, if a `Recorder` of one agent knew it.
            `to_minari` stores it, and `write` does not.
    """

    behavior_name: str
    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]
    episodes: list[Episode]
    image_shape_order: ImageOrder = "chw"
    env_spec: EnvSpec | None = None


def action_lag(alignment: Alignment) -> int:
    """Return how many records after an observation its action is stored."""
    checked_choice("alignment", alignment, "recorder", "trainer")
    return 1 if alignment == "recorder" else 0


def _rows(batch: Any, rows: slice) -> Any:
    if isinstance(batch, Mapping):
        return {key: values[rows] for key, values in batch.items()}
    return None if batch is None else batch[rows]

"""A demonstration in memory."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from unity_gym._checks import checked_choice
from unity_gym._envs.interface import row_of

Alignment: TypeAlias = Literal["recorder", "trainer"]
ImageOrder: TypeAlias = Literal["hwc", "chw"]


@dataclass(eq=False, repr=False)
class Episode:
    """One agent's episode of n steps.

    `len(episode)` is n, and `episode[a:b]` is an episode with only those steps. Observations and
    actions have one row for each step, in an array or in a dict of arrays. If both `terminated`
    and `truncated` are false, the episode is unfinished: the recording stopped before it ended.

    Attributes:
        observations: The n + 1 observations, from the first to the final one.
        actions: The n actions. Action i was chosen for observation i.
        rewards: The reward after each action, including the group reward. Its shape is (n,).
        terminated: Whether the game ended the episode.
        truncated: Whether a step limit or an interruption ended the episode.
        action_masks: True where a choice was allowed, with the shape (n, sum of the branch
            sizes). None means that every choice was allowed.
        group_rewards: The group's part of `rewards`, with the shape (n,). None means zeros.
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
        """Return some of the steps, as an episode that shares its arrays with this one.

        Args:
            steps: A slice without a stride, such as `10:50`.

        Returns:
            The shorter episode. It is unfinished, unless it includes the last step.

        Raises:
            TypeError: `steps` is not such a slice.
        """
        if not isinstance(steps, slice) or steps.step not in (None, 1):
            raise TypeError(f"An episode takes a slice of steps, such as [10:50], not {steps!r}.")
        start, stop, _ = steps.indices(len(self))
        stop = max(start, stop)
        run, has_end = slice(start, stop), stop == len(self)
        return Episode(
            row_of(self.observations, slice(start, stop + 1)),
            row_of(self.actions, run),
            self.rewards[run],
            self.terminated and has_end,
            self.truncated and has_end,
            row_of(self.action_masks, run),
            row_of(self.group_rewards, run),
        )

    def __repr__(self) -> str:
        outcome = (
            "truncated" if self.truncated else "terminated" if self.terminated else "unfinished"
        )
        return f"<Episode of {len(self)} steps, return {np.sum(self.rewards):g}, {outcome}>"


@dataclass(eq=False)
class Demo:
    """A demonstration: the recorded episodes of one behavior.

    Attributes:
        behavior_name: The name that Unity stored, which may end in `?team=N`.
        observation_space: The behavior's observation space, in an env without flatten options.
        action_space: The behavior's action space, in an env without flatten options.
        episodes: The episodes in the order in which they were recorded. Each has at least one step.
        image_shape_order: How the game declares the shape of an image: `"hwc"` in ML-Agents
            packages before version 3, and `"chw"` in later ones. `write` uses it. The arrays in
            `episodes` are always (height, width, channel).
        env_spec: How to make an env with these spaces. Only the `Recorder` of a `UnityEnv` sets
            it. `to_minari` stores it, and `write` does not.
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

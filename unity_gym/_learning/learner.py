"""What the training loop asks of a learner, and the arrays that pass between the two.

Each array has a row for each agent. Sensors, masks and actions are as Unity declares them.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._ticks import Observations


class Decisions(NamedTuple):
    """Agents of one behavior that request a decision.

    Attributes:
        sensors: An array for each sensor.
        masks: True where a choice is allowed, with the branches side by side.
        memories: What the policy returned at the agent's last decision. Zeros at the first.
        episodes: A small number for each episode. Once it is over, another can get its number.
        steps: How many decisions have come before in an unbroken chain. So 0 begins a new episode,
            or follows a transition that was left out.
        groups: Each agent's multi-agent group, or 0 for none.
    """

    sensors: Observations
    masks: NDArray[np.bool_]
    memories: NDArray[np.float32]
    episodes: NDArray[np.int64]
    steps: NDArray[np.int64]
    groups: NDArray[np.int64]


class Choice(NamedTuple):
    """A policy's answer to `Decisions`.

    Attributes:
        continuous: The continuous actions, as the game gets them.
        discrete: The choice in each branch.
        memories: For each agent's next decision.
        notes: Arrays that a learner wants back with the transition, such as log-probabilities.
    """

    continuous: NDArray[np.float32]
    discrete: NDArray[np.int32]
    memories: NDArray[np.float32]
    notes: tuple[Any, ...] = ()


class Transitions(NamedTuple):
    """Decisions with their outcomes. An episode has at most one row.

    A decision that a reset or a lost player has cut off gets no transition. Its episode then has
    no last row. A transition with an unusable number is left out too: see `number_gate`.

    Attributes:
        rewards: All that the agent earned until its next decision or its end, with the group's.
        group_rewards: The part of `rewards` that the group earned.
        next_sensors: What it then observed.
        next_masks: Its masks at that time. At an episode's end, all choices are allowed.
        terminated: True where the game ended the episode.
        truncated: True where a time limit or an interruption did.
        returns: The sum of the game's rewards in the episode so far, with the group's.
        group_returns: The part of `returns` that the group earned.
        lengths: The number of decisions in the episode so far.
    """

    decisions: Decisions
    choice: Choice
    rewards: NDArray[np.float64]
    group_rewards: NDArray[np.float64]
    next_sensors: Observations
    next_masks: NDArray[np.bool_]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    returns: NDArray[np.float64]
    group_returns: NDArray[np.float64]
    lengths: NDArray[np.int64]

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.rewards)

    @property
    def is_last(self) -> NDArray[np.bool_]:
        """True where the episode ends."""
        return self.terminated | self.truncated


class Policy(ABC):
    """Chooses the actions of one behavior.

    Attributes:
        memory_size: How many numbers it remembers about an agent between two decisions.
    """

    memory_size = 0

    @abstractmethod
    def act(self, decisions: Decisions) -> Choice:
        """Choose for all rows."""

    @abstractmethod
    def state(self) -> Any:
        """Return all that it has learned, as tensors and plain values."""

    @abstractmethod
    def load_state(self, state: Any) -> None:
        """Take over what `state` returned, or raise `ValueError` if that does not fit."""


class Learner(Policy):
    """A policy that improves from its own transitions. The loop knows nothing else of it."""

    @property
    @abstractmethod
    def steps(self) -> int:
        """How many transitions it has learned from, or stored to learn from."""

    @property
    @abstractmethod
    def max_steps(self) -> int:
        """How many it is to have in the end."""

    @abstractmethod
    def take(self, transitions: Transitions) -> None:
        """Take in the transitions of one tick, and update if that is due."""

    @abstractmethod
    def snapshot(self) -> Policy:
        """Return a policy that stays as this one is now."""

    def leave(self, episodes: list[int]) -> None:
        """Take in that these episodes have ended or were cut off. Their last rows may follow."""

    @property
    def dead_member_gamma(self) -> float | None:
        """The discount of a dead member's share in the later rewards of its group.

        Its last transition waits for them. If the group is then truncated, that transition may
        come as truncated, with a groupmate's final observation, so that it is bootstrapped too.
        With 0 it waits only for the group's next decision, and the learner must bootstrap it.
        With None it has no share, and does not wait.
        """
        return None

    @property
    def progress(self) -> float:
        """The share of its steps that it has had, from 0 to 1."""
        return min(1.0, self.steps / max(1, self.max_steps))

    @property
    def is_done(self) -> bool:
        """Whether it needs no more transitions."""
        return self.steps >= self.max_steps

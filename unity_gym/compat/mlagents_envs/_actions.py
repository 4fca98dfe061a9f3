"""`ActionTuple`, which holds actions, and `ActionSpec`, which describes them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unity_gym._spaces.numbers import as_numbers


class ActionTuple:
    """The actions of some agents, with a row for each agent.

    Each part can be an array, a nested list or a torch tensor. It is stored as a NumPy array. A
    part that is left out has no columns.

    Args:
        continuous: The continuous actions, of shape (agents, continuous size). Stored as float32.
        discrete: The choice in each branch, of shape (agents, branches). Stored as int32.

    Raises:
        ValueError: If a part does not hold numbers.
    """

    discrete_dtype = np.int32

    def __init__(
        self, continuous: ArrayLike | None = None, discrete: ArrayLike | None = None
    ) -> None:
        self.continuous: NDArray[np.float32] = None  # type: ignore[assignment]
        self.discrete: NDArray[np.int32] = None  # type: ignore[assignment]
        if continuous is not None:
            self.add_continuous(continuous)
        if discrete is not None:
            self.add_discrete(discrete)

    def add_continuous(self, continuous: ArrayLike) -> None:
        """Set the continuous part."""
        numbers = as_numbers(continuous, "continuous actions")
        self.continuous = numbers.astype(np.float32, copy=False)
        self.discrete = _or_no_columns(self.discrete, self.continuous, np.int32)

    def add_discrete(self, discrete: ArrayLike) -> None:
        """Set the discrete part."""
        self.discrete = as_numbers(discrete, "discrete actions").astype(np.int32, copy=False)
        self.continuous = _or_no_columns(self.continuous, self.discrete, np.float32)


class ActionSpec(NamedTuple):
    """The number of continuous actions, and the number of choices in each branch."""

    continuous_size: int
    discrete_branches: tuple[int, ...]

    @property
    def discrete_size(self) -> int:
        """The number of branches."""
        return len(self.discrete_branches)

    def is_discrete(self) -> bool:
        """Return whether there are branches and nothing else."""
        return bool(self.discrete_branches) and not self.continuous_size

    def is_continuous(self) -> bool:
        """Return whether there are continuous actions and nothing else."""
        return bool(self.continuous_size) and not self.discrete_branches

    def empty_action(self, n_agents: int) -> ActionTuple:
        """Return actions of all zeros for `n_agents` agents."""
        sizes = self.continuous_size, self.discrete_size
        return ActionTuple(*(np.zeros((n_agents, size)) for size in sizes))

    def random_action(self, n_agents: int) -> ActionTuple:
        """Return random actions for `n_agents` agents, from NumPy's global generator.

        Continuous actions are from -1 to 1. Discrete actions ignore the action masks.
        """
        action = self.empty_action(n_agents)
        action.continuous[:] = np.random.uniform(-1, 1, action.continuous.shape)
        for branch, size in enumerate(self.discrete_branches):
            action.discrete[:, branch] = np.random.randint(size, size=n_agents, dtype=np.int32)
        return action

    @staticmethod
    def create_continuous(continuous_size: int) -> "ActionSpec":
        """Return a spec with no branches."""
        return ActionSpec(continuous_size, ())

    @staticmethod
    def create_discrete(discrete_branches: tuple[int, ...]) -> "ActionSpec":
        """Return a spec with no continuous actions."""
        return ActionSpec(0, discrete_branches)

    @staticmethod
    def create_hybrid(continuous_size: int, discrete_branches: tuple[int, ...]) -> "ActionSpec":
        """Return a spec with continuous actions and branches."""
        return ActionSpec(continuous_size, discrete_branches)


def _or_no_columns(part: NDArray[Any] | None, other: NDArray[Any], dtype: type) -> NDArray[Any]:
    return np.zeros((*other.shape[:1], 0), dtype) if part is None else part

"""What curiosity, RND and GAIL have in common: their settings, and the form of their networks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias

from torch import Generator, Tensor, nn

from unity_gym._checks import checked_finite, checked_integer


@dataclass(frozen=True, kw_only=True)
class RewardSignal:
    """The settings of a reward that a network learns beside the model."""

    strength: float = 1.0
    learning_rate: float = 3e-4
    hidden_units: int = 128
    num_layers: int = 2

    def __post_init__(self) -> None:
        checked_finite(self.strength, "strength")
        if checked_finite(self.learning_rate, "learning_rate") < 0:
            raise ValueError(f"learning_rate must be at least 0, not {self.learning_rate}.")
        checked_integer("hidden_units", self.hidden_units, 1)
        checked_integer("num_layers", self.num_layers, 1)


class Steps(NamedTuple):
    """A batch of transitions. Observations are floats, normalized if they are to be."""

    observations: list[Tensor]
    actions: Tensor  # the continuous ones as the game got them, then a one-hot for each branch
    terminated: Tensor  # (rows, 1)
    next_observations: list[Tensor]


# Makes a network from observations, and a list of tensors with so many more numbers in a row, to
# `hidden_units` features. Each kind of learner has its own.
NewEncoder: TypeAlias = Callable[[int], nn.Module]


class SignalNetwork(nn.Module, ABC):
    """Gives each step a reward, and learns from the steps.

    Attributes:
        name: Its key in a config file, in the log and in a checkpoint.
        ignores_episode_ends: Whether its rewards go on after an episode's end, as novelty does.
        generator: For what `loss` draws. With None, that is torch's own.
    """

    name: ClassVar[str]
    ignores_episode_ends: ClassVar[bool]
    generator: Generator | None = None

    def __init__(self, settings: RewardSignal) -> None:
        super().__init__()
        self.settings = settings

    @abstractmethod
    def rewards(self, steps: Steps) -> Tensor:
        """Return one reward for each step, already multiplied by the strength."""

    @abstractmethod
    def loss(self, steps: Steps) -> tuple[Tensor, dict[str, Tensor]]:
        """Return what to minimize, and values for the log."""

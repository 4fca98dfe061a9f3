"""The settings of behavioral cloning."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from unity_gym._checks import checked_finite, checked_integer, optional_integer
from unity_gym.demos import Demo

DemoSource: TypeAlias = Demo | str | os.PathLike[str]
USUAL_EPOCHS = 3


@dataclass(frozen=True)
class BehavioralCloning:
    """Teaches a policy to take the actions of a demonstration, while it learns from rewards.

    Attributes:
        demo_path: A `.demo` file, a folder of them, or a `Demo`.
        strength: The learning rate of cloning, as a multiple of the model's first learning rate.
        steps: That rate falls to 0 over this many steps of the model. With 0, it stays constant.
        batch_size: The size of a minibatch. The default is the model's.
        num_epoch: The number of passes over the demonstration at each update. The default is the
            model's `n_epochs`, or 3.
        samples_per_update: The most steps of the demonstration that one pass uses. 0 means all.
    """

    demo_path: DemoSource
    _: KW_ONLY
    strength: float = 1.0
    steps: int = 0
    batch_size: int | None = None
    num_epoch: int | None = None
    samples_per_update: int = 0

    def __post_init__(self) -> None:
        if checked_finite(self.strength, "strength") < 0:
            raise ValueError(f"strength must be at least 0, not {self.strength}.")
        checked_integer("steps", self.steps, 0)
        checked_integer("samples_per_update", self.samples_per_update, 0)
        optional_integer("batch_size", self.batch_size, 1)
        optional_integer("num_epoch", self.num_epoch, 1)


def cloning_rate(settings: BehavioralCloning, first_rate: float, steps: int) -> float:
    """Return the learning rate of cloning after so many steps of a model. At 0, it is over."""
    left = max(0, 1 - steps / settings.steps) if settings.steps else 1
    return first_rate * settings.strength * left

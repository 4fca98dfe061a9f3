"""What an academy and a communicator say to each other, free of any wire format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Sampler = Callable[[], float]
"""An environment parameter. Each call draws a value; a constant always draws the same."""


@dataclass(frozen=True)
class Behavior:
    """A kind of agent, with the actions that it takes."""

    name: str
    continuous: int = 0
    branches: tuple[int, ...] = ()
    team: int = 0


@dataclass(frozen=True)
class Action:
    """One agent's action: its continuous values, and a choice for each branch."""

    continuous: tuple[float, ...] = ()
    discrete: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Observation:
    """One sensor's reading: a float32 vector, or a uint8 picture of shape (height, width, 3)."""

    name: str
    values: NDArray[np.float32] | NDArray[np.uint8]


@dataclass(frozen=True)
class Record:
    """An agent's request for a decision or, if `done`, the end of its episode."""

    agent_id: int
    observations: Sequence[Observation]
    reward: float
    done: bool
    interrupted: bool
    forbidden: tuple[bool, ...]  # all branches joined; empty if the agent has never masked
    group_id: int  # 0 for none
    group_reward: float


@dataclass(frozen=True)
class Report:
    """All that happened since the last exchange. Behaviors with no records are listed too."""

    records: Mapping[Behavior, Sequence[Record]]
    stats: Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Reply:
    """The trainer's answer. A behavior's actions follow the order of its requests for decisions."""

    actions: Mapping[Behavior, Sequence[Action]] = field(default_factory=dict)
    parameters: Mapping[str, Sampler] = field(default_factory=dict)
    reset: bool = False


@dataclass(frozen=True)
class Settings:
    """What the trainer asks for before the scene is built."""

    seed: int
    num_areas: int = 1
    parameters: Mapping[str, Sampler] = field(default_factory=dict)


class TrainerLeft(Exception):
    """The trainer has closed the connection, which is how a player normally stops."""


class Communicator(Protocol):
    """An academy's link to the trainer. Both methods block, and may raise `TrainerLeft`."""

    def handshake(self) -> Settings:
        """Exchange versions, and return the trainer's settings."""

    def exchange(self, report: Report) -> Reply:
        """Send a report and wait for the answer."""

"""What a collector is, and what it may know of its player. No I/O.

A collector makes an env's steps out of one player's ticks. Work that takes several ticks is a
generator, called a task. The loop runs it whenever the player has sent a tick, and does what it
yields: so all players' tasks run side by side, and none of them waits or sends.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from typing import Generic, TypeAlias, TypeVar

from unity_gym._connection.protocol import Capabilities
from unity_gym._options import EnvOptions
from unity_gym._reporting import Warnings
from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd, Episodes, TickEvents
from unity_gym._runner.observation_checks import ObservationChecker
from unity_gym._runner.policy_router import Answer, PolicyRouter, RowActions
from unity_gym._runner.reset import ResetKind
from unity_gym._spaces import BehaviorSpaces, SpaceCache
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Tick

_T = TypeVar("_T")
Result = TypeVar("Result")
# It yields the answer to the latest tick, or a reset that undoes all earlier answers.
Task: TypeAlias = Generator[Answer | ResetKind, None, _T]


class PlayerAgents:
    """One player's agents, as of its latest tick. The player's driver keeps this up to date.

    Attributes:
        index: The player's, among the env's.
        episodes: A new object at each launch, since the slots are then new too.
        behaviors: Those that have reported so far, by key.
        absent: How many controlled agents had ended, and not come back, when the last reset began.
        reset_count: How many resets and launches there have been.
    """

    tick: Tick

    def __init__(
        self,
        index: int,
        options: EnvOptions,
        router: PolicyRouter,
        spaces: SpaceCache,
        warnings: Warnings,
    ) -> None:
        self.index = index
        self.options = options
        self.router = router
        self.warnings = warnings
        self.checker = ObservationChecker(warnings)
        self._spaces = spaces
        self.events = TickEvents([], [], set())
        self.reset_count = 0
        self.note_launch({}, Capabilities())

    def controlled_decisions(self) -> list[DecisionBatch]:
        """Return the latest tick's decisions that are the caller's to make."""
        if self.router.controls_all:
            return self.events.decisions
        return [batch for batch in self.events.decisions if self.router.controls(batch.behavior)]

    def controlled_ends(self) -> list[EpisodeEnd]:
        """Return the latest tick's episode ends of the caller's agents."""
        return [end for end in self.events.ends if self.router.controls(end.behavior)]

    def no_ops(self) -> Answer:
        """Return the answer that gives the no-op to the caller's agents."""
        return [RowActions(batch) for batch in self.controlled_decisions()]

    def spaces_of(self, behavior: BehaviorSpec) -> BehaviorSpaces:
        """Return the spaces of one of this player's behaviors."""
        return self._spaces.of(behavior, self.behaviors.values())

    def is_between_episodes(self) -> bool:
        """Whether no controlled agent has been sent an action in the episode that it is in."""
        starting = {b.slots[row] for b in self.controlled_decisions() for row in b.starts}
        starting -= self.episodes.postponed
        return not self.episodes.has_abandoned and all(
            (state.vacant and self.capabilities.restarts_agents(state.behavior))
            or slot in starting
            or not self.router.controls(state.behavior)
            for slot, state in enumerate(self.episodes.slots)
        )

    def note_launch(
        self, behaviors: Mapping[str, BehaviorSpec], capabilities: Capabilities
    ) -> None:
        """Start again with a new player, which keeps `behaviors` up to date."""
        self.behaviors, self.capabilities = behaviors, capabilities
        self.episodes = Episodes()
        self.note_reset(ResetKind.RELAUNCH)

    def note_reset(self, kind: ResetKind) -> None:
        """Take in that a reset begins."""
        slots = self.episodes.slots
        self.absent = sum(state.vacant and self.router.controls(state.behavior) for state in slots)
        self.reset_count += 1
        if kind is ResetKind.SCENE:
            self.episodes.reset(may_remove=not self.capabilities.reports_removals)


class Collector(ABC, Generic[Result]):
    """Makes one kind of step out of one player's ticks. Each task starts at a new tick."""

    follows_episodes = True
    """Whether it needs `agents.events`."""

    def __init__(self, agents: PlayerAgents) -> None:
        self.agents = agents

    @abstractmethod
    def after_reset(self) -> Task[Result]:
        """Return the first observations after a launch or a reset."""

    @abstractmethod
    def after_step(self) -> Task[Result]:
        """Return what follows from the caller's actions."""

    def after_restart(self) -> Task[Result]:
        """Return a step whose player was lost, with the new one's first observations.

        If that player is lost too, the task is dropped and this is called again.
        """
        return self.after_reset()

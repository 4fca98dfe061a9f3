"""Plays any scene, one tick at a time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, cast

from unity_gym._envs.interface import Chooser, PendingDecisions
from unity_gym._envs.player_owner import summary_of
from unity_gym._envs.summary import Summary
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.batches import RawDecisions
from unity_gym._runner.collectors.event_collector import EventCollector
from unity_gym._runner.episodes import TickEvents
from unity_gym._runner.policy_router import RowActions
from unity_gym._runner.pool import PlayerPool
from unity_gym._spaces import BehaviorSpaces
from unity_gym._spaces.batches import PolicyBatch
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import ALL_ROWS, Actions
from unity_gym.errors import SceneError, UnityError


class Game:
    """One player, from the first decision of a controlled agent.

    Attributes:
        ticks: How many ticks `play` has yielded.
        failure: The error that ended play early. What came before it can still be reported.
    """

    def __init__(self, pool: PlayerPool[EventCollector]) -> None:
        self._pool = pool
        self._agents = pool.collectors[0].agents
        self.can_relaunch = pool.source.can_relaunch
        self.package_version = pool.drivers[0].codec.package_version
        self.ticks = 0
        self.failure: UnityError | None = None

    def deciding_behaviors(self) -> list[BehaviorSpec]:
        """Return the controlled behaviors that request a decision in the latest tick."""
        return [batch.behavior for batch in self._agents.controlled_decisions()]

    def spaces(self) -> dict[str, BehaviorSpaces]:
        """Return the spaces of each controlled behavior that has appeared, by its key."""
        agents = self._agents
        controlled = filter(agents.router.controls, agents.behaviors.values())
        return {behavior.key: agents.spaces_of(behavior) for behavior in controlled}

    def repeated_exception(self) -> str | None:
        """Return a C# exception that is repeated in the player's log."""
        return self._pool.drivers[0].repeated_exception()

    def summary(self, title: str) -> Summary:
        """Return what the scene has shown so far."""
        return summary_of(self._pool, title)

    def actions_of(
        self, policy: Callable[[PolicyBatch], Any], pending: PendingDecisions
    ) -> Actions:
        """Show the decisions to a function of a batch, and return its checked actions."""
        spaces = self._agents.spaces_of(pending.batch.behavior)
        batch = RawDecisions([(pending.player, pending.batch)], spaces).as_batch(PolicyBatch, 1)
        return spaces.actions.from_batch(policy(batch), len(batch))

    def play(self, choose: Chooser, limit: int) -> Iterator[TickEvents]:
        """Yield what the controlled agents report in each tick, up to `limit`, and answer it."""
        try:
            self._pool.reset(None)
            while True:
                events: TickEvents = self._pool.receive()[0]
                self.ticks += 1
                yield events
                if self.ticks >= limit:
                    return
                pending = [PendingDecisions.of(self._agents, batch) for batch in events.decisions]
                self._pool.send({0: [RowActions(p.batch, ALL_ROWS, choose(p)) for p in pending]})
        except UnityError as error:
            self.failure = error


@contextmanager
def launched(build: Build, options: Mapping[str, Any]) -> Iterator[Game]:
    """Start a player, and end it afterwards."""
    pool = PlayerPool[EventCollector](build, cast(EnvKeywords, dict(options)))
    try:
        with pool.opened(partial(EventCollector, every_tick=True)):
            game = Game(pool)
    except SceneError as error:
        if options.get("behavior"):
            raise ValueError(str(error)) from None  # the mistake is in --behavior, not in the game
        raise
    with closing(pool):
        yield game

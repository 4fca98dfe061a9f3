"""One player as an env meets it: turns in place of ticks, and every agent answered."""

import math
import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from unity_gym._actions import no_op
from unity_gym._episodes import Decisions, Episodes, Turn
from unity_gym._options import Options
from unity_gym._runner.alarms import SensorAlarms
from unity_gym._runner.policies import Casting
from unity_gym._simulation import Session
from unity_gym._spaces import Format, Formats
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions, Index, Records, Tick
from unity_gym._warnings import Warnings
from unity_gym.errors import SceneError

_NO_RESTART_HINT = (
    'The game did not restart its agents by itself: pass scene_reset="always" to reset the scene '
    "after every episode."
)


class Order(NamedTuple):
    """The caller's word for some `rows` of one behavior's decisions. No actions means the no-op."""

    rows: Index
    actions: Actions | None = None


class Stretch:
    """Stands for the time from one reset of a scene to the next."""


class Scene:
    """Joins a session to its episodes, and answers for the agents that get no order.

    Attributes:
        turn: The latest turn, which the next `send` answers.
        is_new: The slots are new, and no driver has taken stock of them yet.
        is_under_way: The episodes that the last launch or reset began have been played.
        away: How many exposed agents had ended, and not come back, when the last reset began.
        stretch: A new object at each reset.
    """

    turn: Turn
    _understanding: Tick | None  # the latest tick that `episodes` has begun on
    _understood: Tick | None  # and the latest that it has finished

    def __init__(
        self, options: Options, index: int, casting: Casting, formats: Formats, warnings: Warnings
    ) -> None:
        self.casting = casting
        self._index = index
        self._formats = formats
        self._timeout = options.player.timeout or math.inf
        self._alarms = SensorAlarms(warnings)
        self._forget()
        self.session = Session(options, warnings, index)

    @property
    def behaviors(self) -> list[BehaviorSpec]:
        """Those that have reported so far."""
        return list(self.session.conversation.behaviors.values())

    def format_of(self, behavior: BehaviorSpec) -> Format:
        """Return the spaces of one of this scene's behaviors."""
        return self._formats.of(behavior, self.session.conversation.behaviors.values())

    def exposed(self) -> list[Decisions]:
        """Return the turn's decisions that are the caller's to make."""
        if self.casting.exposes_all:
            return self.turn.decisions
        return [batch for batch in self.turn.decisions if self.casting.exposes(batch.behavior)]

    def receive(self) -> Turn:
        """Wait for the next turn, unless it has come already."""
        if self.session.is_answerable:
            tick = self.session.tick
        else:
            began = time.monotonic()
            tick = self.session.receive(self._hint)
            self._waited += time.monotonic() - began
        if tick is not self._understood:
            self._understanding = tick
            self.turn = self.episodes.advance(tick)
            self._understood = tick
            self._alarms.check(self.turn, self.session.is_blind)
        return self.turn

    def reply(self, orders: Mapping[Decisions, Order]) -> dict[str, Actions]:
        """Return the actions that answer the turn, with policies or no-ops where no order is."""
        self.session.check_mail()
        reply = {}
        for batch, (rows, chosen) in orders.items():
            if chosen and isinstance(rows, slice) and isinstance(batch.record_rows, slice):
                reply[batch.behavior.key] = chosen  # the caller's, for every record
        for key, records in self.session.tick.records.items():
            if key not in reply and not records.done.all():
                reply[key] = self._mixed_actions(records, orders)
        return reply

    def send(self, reply: Mapping[str, Actions]) -> None:
        """Begin one of the caller's steps."""
        self._waited, self._hint, self.is_under_way = 0.0, "", True
        self.session.step(reply)

    def pass_turn(self, orders: Mapping[Decisions, Order]) -> None:
        """Answer a turn in which the caller has no say, so as to read on."""
        if self._waited > self._timeout:
            raise SceneError(
                f"The player kept running for {self._timeout:g} s, but the agents that this env "
                "waits for did not ask for a decision. If they are gone for good, use "
                "UnityParallelEnv, with max_silent_ticks if they left without an ending; if they "
                f"are slow, raise timeout. {self._hint}".rstrip()
            )
        self.session.step(self.reply(orders))

    def skip_turn(self) -> None:
        """Give the no-op to the exposed agents that ask, and wait for the next turn."""
        self.pass_turn({batch: Order(slice(None)) for batch in self.exposed()})
        self.receive()

    def is_between_episodes(self) -> bool:
        """Whether no exposed agent has been sent an action in the episode that it is in."""
        opening = {batch.slots[row] for batch in self.exposed() for row in batch.starts}
        opening -= self.episodes.postponed
        restarts = self.session.conversation.restarts_agents
        return not self.episodes.has_abandoned and all(
            (seat.vacant and restarts(seat.behavior))
            or slot in opening
            or not self.casting.exposes(seat.behavior)
            for slot, seat in enumerate(self.episodes.seats)
        )

    def carry_on(self) -> None:
        """Begin a reset that leaves it to Unity to restart the agents."""
        self._begin_reset(_NO_RESTART_HINT)

    def reset(self) -> None:
        """Begin a reset of the whole scene."""
        self._begin_reset()
        self.episodes.reset(may_remove=not self.session.conversation.reports_removals)
        self.is_under_way = False
        self.session.reset()

    def relaunch(self, seed: int | None = None) -> None:
        """Begin a reset that replaces the player."""
        self._forget()
        self.session.relaunch(seed)

    def recover(self) -> None:
        """Catch up with the player after a step that was interrupted or that failed."""
        self.session.settle()
        if self._understanding is not self._understood:
            self._forget()  # cut off halfway through a tick
        if self.session.is_answerable:
            self.receive()

    def _forget(self) -> None:
        self.episodes = Episodes()
        self.is_new, self.is_under_way = True, False
        self._understanding = self._understood = None
        self._begin_reset()

    def _begin_reset(self, hint: str = "") -> None:
        self._waited, self._hint = 0.0, hint
        self.stretch = Stretch()
        seats = self.episodes.seats
        self.away = sum(seat.vacant and self.casting.exposes(seat.behavior) for seat in seats)

    def _mixed_actions(self, records: Records, orders: Mapping[Decisions, Order]) -> Actions:
        # Every record gets the no-op first: a decision that the tick also ends keeps it.
        actions = no_op(records.behavior.actions, records.masks)
        for batch in self.turn.decisions:
            if batch.behavior is records.behavior:
                places, order = np.arange(len(records))[batch.record_rows], orders.get(batch)
                for rows, chosen in filter(None, (order, self._policy_order(batch, order))):
                    if chosen:
                        actions.continuous[places[rows]] = chosen.continuous
                        actions.discrete[places[rows]] = chosen.discrete
        return actions.take(~records.done)

    def _policy_order(self, batch: Decisions, order: Order | None) -> Order | None:
        if self.casting.policy(batch.behavior) is None:
            if not self.casting.exposes(batch.behavior) and not self.is_new:
                self.casting.warn_of_no_ops(self.behaviors)
            return None
        free = np.ones(len(batch.slots), np.bool_)
        if order:
            free[order.rows] = False
        if not (rows := np.flatnonzero(free).tolist()):
            return None
        return Order(
            rows, self.casting.act(batch, rows, self.format_of(batch.behavior), self._index)
        )

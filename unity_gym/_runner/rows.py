"""One player's slots as fixed rows: when a step is whole, and what it holds."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from unity_gym._actions import no_op
from unity_gym._episodes import Decisions, Ending
from unity_gym._runner.arrivals import Sighting
from unity_gym._runner.scene import Order, Scene
from unity_gym._runner.steps import Step
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions, Index
from unity_gym.errors import SceneError

_ALL = slice(None)


class _Ask(NamedTuple):
    """The decisions of a batch that belong to rows."""

    batch: Decisions
    picks: Index  # in the batch
    rows: Index  # in the step
    slots: list[int]


class Rows:
    """Gathers the turns of a scene into steps.

    With `repeats_idle`, a step is whole once any row asks, and the others repeat themselves.

    Attributes:
        has_surplus: An exposed agent without a row has asked.
    """

    def __init__(
        self,
        scene: Scene,
        behavior: BehaviorSpec,
        seen: Mapping[int, Sighting],
        *,
        repeats_idle: bool,
        may_restart: bool,
    ) -> None:
        self.scene = scene
        self.slots = sorted(seen)
        self.has_surplus = False
        self.endings: dict[int, Ending] = {}  # by row, until its slot asks again
        self._behavior = behavior
        self._repeats_idle = repeats_idle
        self._row_of = {slot: row for row, slot in enumerate(self.slots)}
        self._asks: list[_Ask] = []
        self._asking = 0
        self._everyone = np.ones(len(self.slots), np.bool_)
        self._alike: set[str] = set()  # the behaviors that are known to fit the rows
        self._last = self._blank() if repeats_idle or may_restart else None
        self._remember(seen)

    def begin(self, seen: Mapping[int, Sighting]) -> None:
        """Take the scene's turn as the outcome of a reset."""
        self._remember(seen)
        self._find_asks()
        if not self._is_whole():
            # Latecomers may have made their first request off the beat.
            self.scene.skip_turn()
            while not self._find_asks():
                self.scene.skip_turn()
            if not self._is_whole():
                raise self._ragged()
        self.endings.clear()
        for ask in self._asks:
            ask.batch.rewards[:] = ask.batch.group_rewards[:] = 0

    def orders(self, actions: Actions, postponed: Collection[int] = ()) -> dict[Decisions, Order]:
        """Return the orders that give each asking row its action.

        `postponed` rows get the no-op, and their next decision opens their episode.
        """
        if postponed:
            actions = self._with_no_ops(actions, postponed)
            self.scene.episodes.postpone(self.slots[row] for row in postponed)
        orders = {}
        for batch, picks, rows, _ in self._asks:
            orders[batch] = Order(picks, actions if rows is _ALL else actions.take(rows))
        return orders

    def receive(self) -> bool:
        """Take in the next turn, and say whether it makes the step whole."""
        turn = self.scene.receive()
        for ending in turn.endings:
            if ending.slot in self._row_of and self.scene.casting.exposes(ending.behavior):
                self.endings[self._row_of[ending.slot]] = ending
        if self._find_asks() == len(self.slots):
            return True
        if all(turn.revived.issuperset(ask.slots) for ask in self._asks):
            return False
        if self._repeats_idle:
            return True
        raise self._ragged()

    def read_on(self) -> None:
        """Answer a turn that did not make the step whole."""
        # Any rows that ask are revived agents, off the others' beat.
        self.scene.episodes.postpone(slot for ask in self._asks for slot in ask.slots)
        self.scene.pass_turn({ask.batch: Order(ask.picks) for ask in self._asks})

    def cut_short(self) -> dict[int, Ending]:
        """Return an ending for each row of a lost player: its own if that came, or a truncation."""
        assert self._last, "only rows that may restart remember what they saw"
        finals = zip(*self._last.observations, self.slots, strict=True)
        cut = [Ending(slot, self._behavior, tuple(last), 0.0, 0.0, True) for *last, slot in finals]
        return dict(enumerate(cut)) | self.endings

    def step(self, cut: Mapping[int, Ending] | None = None) -> Step:
        """Return the step that the latest turn made whole, with the endings `cut` by a restart."""
        batch, _, rows, _ = self._asks[0]
        # The turn's own arrays can be given away, unless a reset may show them again.
        if rows is _ALL and not self._last and len(batch.starts) < len(self.slots):
            deciding = self._everyone.copy()
            step = Step(
                batch.observations, batch.masks, batch.rewards, batch.group_rewards, deciding, {}
            )
        else:
            step = self._gathered()
        if self.endings or cut:
            asked = [row for row in self.endings if step.deciding[row]]
            step.endings = {**(cut or {}), **{row: self.endings.pop(row) for row in asked}}
            for row, ending in step.endings.items():
                step.rewards[row], step.group_rewards[row] = ending.reward, ending.group_reward
        return step

    def _find_asks(self) -> int:
        self._asks, self._asking = [], 0
        for batch in self.scene.exposed():
            if batch.slots == self.slots:
                ask = _Ask(batch, _ALL, _ALL, self.slots)
            else:
                picks = [pick for pick, slot in enumerate(batch.slots) if slot in self._row_of]
                slots = [batch.slots[pick] for pick in picks]
                ask = _Ask(batch, picks, [self._row_of[slot] for slot in slots], slots)
                self.has_surplus |= len(picks) < len(batch.slots)
            if ask.slots:
                if batch.behavior.key not in self._alike:
                    check_equal_spaces([self._behavior, batch.behavior])
                    self._alike.add(batch.behavior.key)
                self._asks.append(ask)
                self._asking += len(ask.slots)
        return self._asking

    def _is_whole(self) -> bool:
        return self._asking >= (1 if self._repeats_idle else len(self.slots))

    def _gathered(self) -> Step:
        step = self._blank()
        known = self._last or step
        for batch, picks, rows, _ in self._asks:
            _copy_view(batch, picks, known, rows)
            step.rewards[rows] = batch.rewards[picks]
            step.group_rewards[rows] = batch.group_rewards[picks]
            step.deciding[rows] = True
        if self._last:
            _copy_view(self._last, _ALL, step, _ALL)
        return step

    def _remember(self, seen: Mapping[int, Sighting]) -> None:
        if self._last:
            for slot in seen.keys() & self._row_of.keys():
                _copy_view(seen[slot].batch, [seen[slot].row], self._last, [self._row_of[slot]])

    def _blank(self) -> Step:
        size = len(self.slots)
        return Step(
            tuple(
                np.empty((size, *sensor.shape), sensor.dtype) for sensor in self._behavior.sensors
            ),
            np.empty((size, sum(self._behavior.actions.branches)), np.bool_),
            np.zeros(size),
            np.zeros(size),
            np.zeros(size, np.bool_),
            {},
        )

    def _with_no_ops(self, actions: Actions, rows: Collection[int]) -> Actions:
        masks = self._blank().masks
        for ask in self._asks:
            masks[ask.rows] = ask.batch.masks[ask.picks]
        idle, chosen = no_op(self._behavior.actions, masks), list(rows)
        mixed = Actions(actions.continuous.copy(), actions.discrete.copy())
        mixed.continuous[chosen], mixed.discrete[chosen] = 0, idle.discrete[chosen]
        return mixed

    def _ragged(self) -> SceneError:
        return SceneError(
            f"Only {self._asking} of the scene's {len(self.slots)} agents asked for a decision, so "
            "there is no exact step with a row for each. They decide at different rates or in "
            "turns, or some are disabled, gone or ended just as they asked. The ways out: "
            "UnityAECEnv or UnityParallelEnv, which are exact on any scene; behavior= to choose "
            'agents that decide together; or idle="repeat", which fills the other rows with their '
            "last observation."
        )


def check_equal_spaces(behaviors: Collection[BehaviorSpec]) -> None:
    """Raise `SceneError`, with the choices, unless the behaviors can share rows."""
    if len({behavior.layout for behavior in behaviors}) > 1:
        choices = "".join(
            f"\n  behavior={behavior.key!r}: sensors {[s.shape for s in behavior.sensors]}, "
            f"{behavior.actions.continuous} continuous, branches {list(behavior.actions.branches)}"
            for behavior in behaviors
        )
        raise SceneError(
            "The scene's behaviors have different spaces. Choose one, or use UnityParallelEnv or "
            f"UnityAECEnv, which take them all:{choices}"
        )


def _copy_view(source: Decisions | Step, picks: Index, target: Step, rows: Index) -> None:
    """Copy what some agents see: their observations and masks."""
    for sensor, values in zip(target.observations, source.observations, strict=True):
        sensor[rows] = values[picks]
    target.masks[rows] = source.masks[picks]

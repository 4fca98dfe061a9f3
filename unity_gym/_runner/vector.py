"""Steps the rows of several players as one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._episodes import Ending
from unity_gym._options import Options, check_choice
from unity_gym._runner.arrivals import Sighting, await_agents, take_census
from unity_gym._runner.fleet import PLAYER_LOST, Fleet
from unity_gym._runner.rows import Rows, check_equal_spaces
from unity_gym._runner.scene import Scene
from unity_gym._runner.steps import Step, joined
from unity_gym._spaces import Format
from unity_gym.errors import UnityError


class VectorRunner:
    """A fixed row for each exposed agent, player after player.

    With `next_step`, an ending step shows the final observation, and the step after it ignores
    that row's action and shows a first one. Otherwise an ending comes with the next first one.
    """

    format: Format

    def __init__(
        self,
        options: Options,
        players: int,
        *,
        idle: str = "error",
        next_step: bool = False,
        for_sb3: bool = False,
    ) -> None:
        check_choice("idle", idle, "error", "repeat")
        self.fleet = Fleet(options, players, for_sb3=for_sb3)
        self._expected = options.env.expected_agents
        self._repeats_idle = idle == "repeat"
        self._next_step = next_step
        self._rows: dict[Scene, Rows] = {}
        self._restarting: dict[Rows, list[int]] = {}  # the rows whose ending was just shown
        self._busy: list[Rows] | None = None  # between `send` and `receive`
        with self.fleet.opening():
            for scene in self.fleet.scenes:
                self._begin(scene)
        self.size = sum(len(rows.slots) for rows in self._rows.values())
        self._no_row = np.zeros(self.size, np.bool_)

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> Step:
        """Reset every player that needs it, and return each row's first observation."""
        self.fleet.reset(seed, options, self._begin)
        self._busy = None
        self._restarting.clear()
        return self._step({})

    def seating(self) -> dict[Scene, list[int]]:
        """Return the slot of each row, player after player."""
        return {scene: rows.slots for scene, rows in self._rows.items()}

    def restarted(self) -> NDArray[np.bool_]:
        """Return which rows' player was replaced in the latest step or reset."""
        if not self.fleet.restarted:
            return self._no_row.copy()
        flags = [scene in self.fleet.restarted for scene in self._rows]
        return np.repeat(flags, [len(rows.slots) for rows in self._rows.values()])

    def send(self, actions: Any) -> None:
        """Check a batch of actions, and set every player going."""
        if self._busy is not None:
            self.fleet.check_open()
            raise ValueError("A step is under way: call step_wait() or reset() first.")
        self.fleet.check_can_step()
        checked = self.format.actions.from_batch(actions, self.size)
        replies, first = {}, 0
        for scene, rows in self._rows.items():
            count, restarting = len(rows.slots), self._restarting.get(rows, ())
            # A player whose rows all restart has their true first observations waiting.
            if len(restarting) < count:
                own = checked if count == self.size else checked.take(slice(first, first + count))
                replies[rows] = scene.reply(rows.orders(own, restarting))
            first += count
        self.fleet.begin_step()
        for rows, reply in replies.items():
            rows.scene.send(reply)
        self._busy = list(replies)

    def receive(self) -> Step:
        """Read on until every player's step is whole, and return it."""
        self.fleet.check_open()
        if self._busy is None:
            raise ValueError("No step is under way: call step_async() first.")
        busy, self._busy = self._busy, None
        cut: dict[Scene, dict[int, Ending]] = {}
        # Players that have to read on go to the back, and work while the others are served.
        for rows in busy:
            try:
                if not rows.receive():
                    rows.read_on()
                    busy.append(rows)
            except PLAYER_LOST as error:
                cut[rows.scene] = self._replace(rows, error)
        step = self._step(cut)
        self.fleet.is_intact = True
        return step

    def _replace(self, lost: Rows, error: UnityError) -> dict[int, Ending]:
        """Start another player, and return the endings of the lost one's episodes."""
        self.fleet.restart(lost.scene, error, self._begin)
        shown = self._restarting.pop(lost, ())  # these rows have no episode to end
        return {row: ending for row, ending in lost.cut_short().items() if row not in shown}

    def _step(self, cut: Mapping[Scene, Mapping[int, Ending]]) -> Step:
        steps = []
        for scene, rows in self._rows.items():
            steps.append(rows.step(cut.get(scene)))
            if self._next_step:
                self._show_endings(rows, steps[-1])
            if rows.has_surplus:
                self.fleet.warnings.once(
                    "surplus",
                    "An agent came after the rows were fixed. It has no row, and follows policies= "
                    "or the no-op. Set expected_agents to wait for it, or use UnityParallelEnv.",
                )
        return joined(steps)

    def _show_endings(self, rows: Rows, step: Step) -> None:
        # An idle row is still restarting, until it has asked.
        waiting = [row for row in self._restarting.get(rows, ()) if not step.deciding[row]]
        self._restarting[rows] = waiting + list(step.endings)
        step.masks = step.masks.copy()  # the turn's own still have to choose the no-ops
        for row, ending in step.endings.items():
            for sensor, final in zip(step.observations, ending.observation, strict=True):
                sensor[row] = final
            step.deciding[row], step.masks[row] = False, True

    def _begin(self, scene: Scene) -> None:
        """Bring a scene from a launch or a reset to the turn in which its rows first ask."""
        if scene.is_new:
            seen = self._take_stock(scene)
            scene.is_new = False
        else:
            seen = self._await_rows(scene)
        self._rows[scene].begin(seen)

    def _await_rows(self, scene: Scene) -> dict[int, Sighting]:
        count = (self._expected or 1) if self._repeats_idle else len(self._rows[scene].slots)
        return await_agents(scene, max(1, count - scene.away))

    def _take_stock(self, scene: Scene) -> dict[int, Sighting]:
        """Give rows to a new player's slots."""
        size = len(self._rows[scene].slots) if scene in self._rows else None
        never_resets = self.fleet.options.env.scene_reset == "relaunch"
        if self._expected or (size and never_resets):
            return self._seat(scene, await_agents(scene, size or self._expected or 1), size)
        # A relaunch takes the census too, or the same seed would not give the same run.
        seen = take_census(scene)
        if size and len(seen) < size:
            seen = await_agents(scene, size)
        self._seat(scene, seen, size)
        if never_resets:
            scene.relaunch(scene.session.seed)
            return self._take_stock(scene)
        scene.reset()
        return self._await_rows(scene)

    def _seat(
        self, scene: Scene, seen: dict[int, Sighting], size: int | None
    ) -> dict[int, Sighting]:
        seated = {slot: seen[slot] for slot in sorted(seen)[:size]}
        behaviors = {sighting.batch.behavior: None for sighting in seated.values()}
        if not self._rows:
            check_equal_spaces(behaviors)
            self.format = scene.format_of(next(iter(behaviors)))
        check_equal_spaces({self.format.behavior: None, **behaviors})
        self._rows[scene] = Rows(
            scene,
            self.format.behavior,
            seated,
            repeats_idle=self._repeats_idle,
            may_restart=self.fleet.options.env.max_restarts > 0,
        )
        return seen

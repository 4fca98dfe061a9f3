"""One player's part in the caller's step or reset."""

from collections.abc import Mapping
from typing import Any

from unity_gym._options import SceneReset
from unity_gym._reporting import logger
from unity_gym._runner.collectors.collector import Collector, Task
from unity_gym._runner.driver import PlayerDriver
from unity_gym._runner.policy_router import Answer
from unity_gym._runner.reset import Progress, ResetKind, choose_reset
from unity_gym._ticks import Actions


class PlayerWork:
    """Runs a collector's task on one player. The pool and the loop only read its fields.

    Attributes:
        answer: What the task has yielded, until it is sent.
        result: What the task has returned, until it is taken.
        is_stepping: Whether the task is a step, and not a reset.
        resets_at_tick: Whether the scene is to be reset as soon as the player has a tick.
        was_restarted: Whether the player was replaced in its latest step or reset.
    """

    def __init__(self, driver: PlayerDriver, collector: Collector[Any]) -> None:
        self.driver = driver
        self.answer: Answer | None = None
        self.result: Any = None
        self.is_stepping = self.resets_at_tick = self.was_restarted = False
        self._collector = collector
        self._progress = Progress.UNUSED
        self._task: Task[Any] | None = collector.after_reset()

    def begin_reset(
        self, seed: int | None, mode: SceneReset, *, was_unused: bool, was_interrupted: bool
    ) -> None:
        """Drop what is under way, and begin the cheapest reset that gives new episodes."""
        driver = self.driver
        is_under_way = self._task is not None or (self.result is not None and not was_unused)
        progress = Progress.UNFINISHED if is_under_way or was_interrupted else self._progress
        kind = choose_reset(driver.status(progress), seed, mode)
        logger.info("Player %d: reset, by %s", driver.agents.index, kind.value)
        self._progress = Progress.PLAYED if kind is ResetKind.CONTINUE else Progress.RESET
        self.is_stepping = self.was_restarted = False
        if kind is ResetKind.NONE:
            return
        if was_unused and self._collector.follows_episodes:
            driver.settings.channels.pop_stats()  # they are from episodes that nobody has seen
        self._task, self.answer, self.result = self._collector.after_reset(), None, None
        self.resets_at_tick = kind is ResetKind.SCENE
        if kind is ResetKind.RELAUNCH:
            driver.launch(seed, lets_step_finish=not was_interrupted)
        elif kind is ResetKind.CONTINUE:
            driver.continue_without_reset()

    def begin_step(self, reply: Mapping[str, Actions] | None) -> None:
        """Send the caller's actions, if there are any, and begin to collect the next result."""
        self._task, self.result = self._collector.after_step(), None
        self._progress, self.is_stepping, self.was_restarted = Progress.PLAYED, True, False
        if reply is not None:
            self.driver.begin_step()
            self.driver.reply(reply)

    def resume(self) -> None:
        """If the task waits for the player's latest tick, run it to its next answer or result."""
        driver = self.driver
        if self._task is None or self.answer is not None:
            return
        if self.resets_at_tick:
            self.resets_at_tick = False
            driver.reset_scene()
            return
        try:
            command = next(self._task)
        except StopIteration as stop:
            self._task, self.result = None, stop.value
        else:
            if isinstance(command, ResetKind):
                self._undo_discovery(command)
            else:
                driver.check_step_time()
                self.answer = command
            return
        driver.settings.channels.release_stats()

    def send_answer(self, reply: Mapping[str, Actions]) -> None:
        """Send the reply that was made from `answer`."""
        self.answer = None
        self.driver.reply(reply)

    def take_result(self) -> Any:
        """Return `result`, and clear it."""
        result, self.result = self.result, None
        return result

    def reset_by_relaunch(self) -> None:
        """Go on with the caller's reset on a new player. This does not count as a restart."""
        self._task, self.resets_at_tick = self._collector.after_reset(), False
        self.driver.launch()

    def restart(self) -> None:
        """Replace a lost player, and finish the step or reset with the new one."""
        collector = self._collector
        self._task = collector.after_restart() if self.is_stepping else collector.after_reset()
        # With PLAYED, a reset that comes next keeps the new player's episodes, which are new too.
        self._progress, self.was_restarted = Progress.PLAYED, True
        self.driver.launch()

    def _undo_discovery(self, kind: ResetKind) -> None:
        driver = self.driver
        logger.info("Player %d: undoing discovery, by %s", driver.agents.index, kind.value)
        driver.settings.channels.hold_stats()
        if kind is ResetKind.RELAUNCH:
            driver.launch(driver.settings.seed)
        else:
            driver.reset_scene()

"""An env's players, and the choice of how each of them is reset."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakSet

from gymnasium.error import ResetNeeded

from unity_gym._options import Options, checked_integer
from unity_gym._runner.policies import Casting
from unity_gym._runner.scene import Scene
from unity_gym._simulation import await_first_ticks, close_all
from unity_gym._spaces import Formats
from unity_gym._specs import check_sensor_choices, split_key
from unity_gym._summary import Cast, Summary
from unity_gym._warnings import Warnings
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError, UnityError
from unity_gym.side_channels._parameters import checked_parameters

PLAYER_LOST = (PlayerExitedError, PlayerTimeoutError)  # what `max_restarts` forgives


class ResetNeededError(ResetNeeded, ValueError):
    """A caller's mistake, as Gymnasium names it."""


class Fleet:
    """Owns the scenes of one env. A driver reads them, inside `opening` and `reset`.

    Attributes:
        is_intact: False from the start of a step or reset until its driver has finished it.
        restarted: The scenes whose player was lost and replaced in the latest step or reset.
    """

    def __init__(self, options: Options, players: int = 1, *, for_sb3: bool = False) -> None:
        self._players = checked_integer("num_processes", players, 1)
        channels = options.player.side_channels
        if players > 1 and channels and not callable(channels):
            raise ValueError(
                "A side channel serves one player. With several, pass a function that makes new "
                "ones: side_channels=lambda index: [MyChannel()]."
            )
        self.options = options
        self.warnings = Warnings()
        self.casting = Casting(options.env, players, self.warnings)
        self.scenes: list[Scene] = []
        self.is_intact = False
        self.restarted: set[Scene] = set()
        self._restarts = 0
        self._formats = Formats(options.env, for_sb3=for_sb3)
        self._is_unused = True  # no reset has been handed out

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Start the players for the driver to take stock of, and end them if anything fails."""
        try:
            for index in range(self._players):
                scene = Scene(self.options, index, self.casting, self._formats, self.warnings)
                self.scenes.append(scene)
            self._watch_if_losses_are_final()
            self._await_launches()
            yield
            behaviors = [behavior for scene in self.scenes for behavior in scene.behaviors]
            check_sensor_choices(self.options.decoding.sensors, behaviors)
            self.casting.warn_of_no_ops(behaviors)
            self._warn_of_misspelt_behaviors()
        except BaseException:
            self.close()
            raise
        self.is_intact = True

    def reset(
        self, seed: int | None, options: Mapping[str, Any] | None, begin: Callable[[Scene], None]
    ) -> None:
        """Reset the scenes, and have the driver `begin` each that it must read anew.

        The others are unused, and still at the turn that `opening` saw.
        """
        self.check_open()
        if options is not None and not isinstance(options, Mapping):
            raise TypeError(
                f'options must be a dict such as {{"parameters": ...}}, not {options!r}.'
            )
        seed = self._usable_seed(seed)
        self._queue_parameters((options or {}).get("parameters") or {})
        for scene in self.scenes:
            scene.session.check_mail()
        was_intact, self.is_intact = self.is_intact, False
        self.restarted.clear()
        begun = [scene for scene in self.scenes if self._begin_reset(scene, seed, was_intact)]
        self._is_unused = False
        may_restart = self._restarts < self.options.env.max_restarts
        with suppress(*PLAYER_LOST if may_restart else ()):  # `begin` meets it again
            self._await_launches()
        for scene in begun:
            try:
                begin(scene)
            except PLAYER_LOST as error:
                self.restart(scene, error, begin)
        self.is_intact = True

    def restart(self, scene: Scene, error: UnityError, begin: Callable[[Scene], None]) -> None:
        """Replace a lost player for the driver to `begin`, or raise `error` past `max_restarts`."""
        limit = self.options.env.max_restarts
        while self._restarts < limit:
            self._restarts += 1
            self._watch_if_losses_are_final()
            self.restarted.add(scene)
            self.warnings.once(
                ("restart", self._restarts),
                f"Player {self.scenes.index(scene)} is being restarted ({self._restarts} of "
                f"max_restarts={limit}), and its episodes end as truncated. {error}",
            )
            try:
                scene.relaunch()
                begin(scene)
                scene.is_under_way = True  # so that a reset takes its episodes as they are
                return
            except PLAYER_LOST as again:
                error = again
        if limit:
            raise type(error)(f"{error}\nAll of max_restarts={limit} are used up.") from None
        raise error

    def check_open(self) -> None:
        """Raise `ValueError` after `close`."""
        self.scenes[0].session.check_open()

    def check_can_step(self) -> None:
        """Raise `ValueError` unless the last reset or step ran to its end."""
        if self._is_unused or not self.is_intact:
            self.check_open()
            why = "" if self._is_unused else " The last step or reset did not finish."
            raise ResetNeededError(f"Call reset() before step().{why}")

    def begin_step(self) -> None:
        """Note that actions are about to be sent."""
        self.is_intact = False
        self.restarted.clear()

    def set_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Queue environment parameters for every player's next step."""
        self._queue_parameters(parameters)
        if parameters and self.scenes[0].session.conversation.default_parameters is not None:
            self.warnings.once(
                "reset parameters",
                "This build takes parameters only as its scene is reset, so they wait for the next "
                'reset(). reset(options={"parameters": ...}) does both at once.',
            )

    def pop_stats(self) -> dict[str, list[float]]:
        """Return the statistics of all players since the last call."""
        stats: dict[str, list[float]] = {}
        for scene in self.scenes:
            for name, values in scene.session.pop_stats().items():
                stats.setdefault(name, []).extend(values)
        return stats

    def summary(self, title: str) -> Summary:
        """Return the behaviors that have reported, with their slots in all players."""
        slots = Counter(seat.behavior.key for s in self.scenes for seat in s.episodes.seats)
        behaviors = {behavior.key: behavior for s in self.scenes for behavior in s.behaviors}
        casts = [
            Cast(b, slots[key], self.casting.driver(b)) for key, b in sorted(behaviors.items())
        ]
        return self.scenes[0].session.summary(title, casts, len(self.scenes))

    def close(self) -> None:
        """End every player."""
        self.is_intact = False
        close_all([scene.session for scene in self.scenes])

    def _warn_of_misspelt_behaviors(self) -> None:
        """A name that is not known may yet appear, so only one near a known name is suspect."""
        env, by_behavior = self.options.env, self.options.decoding.reset_on_done
        keys = [key for scene in self.scenes for key in scene.session.tick.behavior_keys]
        known = {split_key(key)[0] for key in keys}
        given = [*(env.behavior or ()), *env.policies]
        given += by_behavior if isinstance(by_behavior, Mapping) else []
        for name in {split_key(key)[0] for key in given} - known:
            for nearest in difflib.get_close_matches(name, known, n=1, cutoff=0.75):
                self.warnings.once(
                    ("misspelt", name),
                    f"No behavior is called {name!r} so far. Did you mean {nearest!r}?",
                )

    def _queue_parameters(self, parameters: Mapping[str, Any]) -> None:
        checked = checked_parameters(parameters)
        for scene in self.scenes:
            scene.session.set_parameters(checked)

    def _watch_if_losses_are_final(self) -> None:
        """Once a dead player is an error, do not let a slow one hold that error up."""
        if self._restarts == self.options.env.max_restarts:
            sessions = [scene.session for scene in self.scenes]
            for session in sessions:
                # Weakly, so that a dropped env ends its players at once.
                session.watched = WeakSet(other for other in sessions if other is not session)

    def _await_launches(self) -> None:
        await_first_ticks([scene.session for scene in self.scenes], self.options.player.timeout)

    def _usable_seed(self, seed: int | None) -> int | None:
        if seed is None:
            return None
        seed = checked_integer("seed", seed, 0)
        if self.options.build is not None and self.options.env.relaunch_on_seed:
            return seed
        self.scenes[0].session.warn_of_unused_seed(seed, is_unused=self._is_unused)
        return None

    def _begin_reset(self, scene: Scene, seed: int | None, was_intact: bool) -> bool:
        session, mode = scene.session, self.options.env.scene_reset
        is_untouched = self._is_unused and was_intact and not session.has_mail
        if is_untouched and seed in (None, session.seed):
            return False
        if seed is not None:
            scene.relaunch(seed)
            return True
        if not was_intact:
            scene.recover()
        is_unitys_job = was_intact and scene.is_under_way and not session.has_mail
        if mode != "always" and is_unitys_job and scene.is_between_episodes():
            scene.carry_on()
        elif mode == "relaunch" or not session.is_answerable:
            scene.relaunch()
        else:
            scene.reset()
        return True

"""An env's players, and the order in which the caller may open, reset, step and close them."""

import enum
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from typing import Any, Generic, TypeVar

from gymnasium.error import ResetNeeded

from unity_gym._checks import checked_integer, optional_integer
from unity_gym._connection.session import PlayerSource
from unity_gym._options import Build, EnvKeywords, Options
from unity_gym._reporting import Warnings
from unity_gym._runner.collectors.collector import Collector, PlayerAgents
from unity_gym._runner.driver import PlayerDriver, PlayerState
from unity_gym._runner.guard import CallGuard, guarded
from unity_gym._runner.loop import PlayerLoop
from unity_gym._runner.player_work import PlayerWork
from unity_gym._runner.policy_router import Answer, PolicyRouter, Reply
from unity_gym._spaces import SpaceCache, SpacesFactory, default_spaces
from unity_gym._specs import check_sensor_choices
from unity_gym.side_channels._parameters import checked_parameters

_C = TypeVar("_C", bound=Collector[Any])
_was_restarted = attrgetter("was_restarted")


class ResetNeededError(ResetNeeded, ValueError):
    """A caller's mistake, as Gymnasium names it."""


class PoolState(enum.Enum):
    """Which of the caller's calls may come next. `reset` and `close` always may."""

    OPENING = enum.auto()
    UNUSED = enum.auto()  # no reset has been made
    READY = enum.auto()  # for `send`
    PENDING = enum.auto()  # a step or reset is under way, for `receive`
    INTERRUPTED = enum.auto()  # set during each call, so it stays if the call raises


class PlayerPool(CallGuard, Generic[_C]):
    """Owns an env's players, and gives each a collector's task for the loop to run.

    `reset` and `send` start the players' work, and `receive` returns their collectors' results.
    """

    def __init__(
        self, build: Build | PlayerSource, keywords: EnvKeywords, players: int = 1
    ) -> None:
        """Check the arguments. `opened` starts the players."""
        super().__init__()
        self.given_build = build
        self.source = build if isinstance(build, PlayerSource) else PlayerSource(build)
        self.options = options = Options(keywords, self.source.default_timeout)
        self.size = checked_integer("num_processes", players, 1)
        if options.env.scene_reset == "relaunch" and not self.source.can_relaunch:
            raise ValueError(
                'scene_reset="relaunch" needs a build, because unity_gym cannot launch the '
                "Editor. Pass the path of a build, or leave scene_reset out."
            )
        channels = options.player.side_channels
        if self.size > 1 and channels and not callable(channels):
            raise ValueError(
                "A side channel serves one player. With several players, pass a function that "
                "makes new channels: side_channels=lambda index: [MyChannel()]."
            )
        self.warnings = Warnings()
        self.state = PoolState.OPENING
        self.collectors: list[_C] = []
        self.drivers: list[PlayerDriver] = []
        self._players: list[PlayerWork] = []

    @contextmanager
    def opened(
        self,
        make_collector: Callable[[PlayerAgents], _C],
        *,
        make_spaces: SpacesFactory = default_spaces,
        joins_policies: bool = False,
    ) -> Iterator[None]:
        """Start the players, and read their first observations. An error in the block ends them."""
        options, warnings = self.options, self.warnings
        self._router = PolicyRouter(options.env, self.size, warnings, joins_players=joins_policies)
        can_relaunch = self.source.can_relaunch
        # A proxy, so that an env that nobody holds ends its players at once.
        self._loop = PlayerLoop(
            self._players,
            options,
            self._router,
            warnings,
            weakref.proxy(self),
            can_relaunch=can_relaunch,
        )
        spaces = SpaceCache(options.env, make_spaces)
        for index in range(self.size):
            collector = make_collector(
                PlayerAgents(index, options.env, self._router, spaces, warnings)
            )
            driver = PlayerDriver(
                self.source, options, collector.agents, collector.follows_episodes
            )
            self.collectors.append(collector)
            self.drivers.append(driver)
            self._players.append(PlayerWork(driver, collector))
        try:
            self._open()
            yield
        except BaseException:
            self.close()
            raise

    @guarded
    def reset(self, seed: int | None, options: Mapping[str, Any] | None = None) -> None:
        """Begin to reset every player, and drop any step or reset that is under way."""
        if options is not None and not isinstance(options, Mapping):
            raise TypeError(
                f'options must be a dict such as {{"parameters": ...}}, not {options!r}.'
            )
        seed = self._usable_seed(optional_integer("seed", seed, 0))
        self.set_parameters((options or {}).get("parameters") or {})
        for driver in self.drivers:
            driver.settings.drop_oversized_messages()
        unused, interrupted = self.state is PoolState.UNUSED, self.state is PoolState.INTERRUPTED
        self.state, mode = PoolState.INTERRUPTED, self.options.env.scene_reset
        for player in self._players:
            if player.driver.state is PlayerState.WAITING and not self.source.can_relaunch:
                self._loop.read_until_closed(player.driver)
            player.begin_reset(seed, mode, was_unused=unused, was_interrupted=interrupted)
        self._loop.advance(self.size)
        self.state = PoolState.PENDING

    @guarded
    def send(self, answers: Mapping[int, Answer | Reply | None]) -> None:
        """Begin a step of these players, or raise with nothing sent. None is no reply at all."""
        replies = self._loop.replies(answers)
        if self.options.player.side_channels:
            for index, reply in replies.items():
                self.drivers[index].settings.drop_oversized_messages(reply)
        self.state, is_mid_reply = PoolState.INTERRUPTED, False
        for index in answers:
            self._players[index].begin_step(replies.get(index))
            is_mid_reply |= self.drivers[index].codec.is_mid_reply
        if is_mid_reply:
            self._loop.finish_replies()
        self.state = PoolState.PENDING

    @guarded
    def receive(self, min_players: int | None = None) -> dict[int, Any]:
        """Wait for the results of all players, or of `min_players` of those that are not absent."""
        if self.state is not PoolState.PENDING:
            raise ValueError("No step is under way. Call step_async() first.")
        self.state = PoolState.INTERRUPTED
        try:
            self._loop.run(min_players)
        except BaseException:
            for driver in self.drivers:
                driver.stop_listening()
            raise
        results = {}
        for index, player in enumerate(self._players):
            if player.result is not None:
                results[index] = player.take_result()
        self.state = PoolState.READY
        return results

    def check_can_step(self) -> None:
        """Raise `ValueError` unless the caller has the result of its last reset or step."""
        if self.state is PoolState.READY and not self._refusal:
            return
        self.check_open()
        if self.state is PoolState.PENDING:
            raise ResetNeededError(
                "A step is under way. Call reset() first, or step_wait() after step_async()."
            )
        why = "" if self.state is PoolState.UNUSED else " The last step or reset did not finish."
        raise ResetNeededError(f"Call reset() before step().{why}")

    def restarted(self) -> list[bool]:
        """Return, for each player, whether it was replaced in its latest step or reset."""
        return list(map(_was_restarted, self._players))

    def set_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Queue environment parameters for every player, or for none if they are refused."""
        checked = checked_parameters(parameters)
        self.check_open()
        for driver in self.drivers:
            driver.agents.capabilities.check_parameters(checked)
        for driver in self.drivers:
            driver.settings.set_parameters(checked)

    def pop_stats(self) -> dict[str, list[float]]:
        """Return the statistics of all players since the last call."""
        stats: dict[str, list[float]] = {}
        for driver in self.drivers:
            for name, values in driver.settings.channels.pop_stats().items():
                stats.setdefault(name, []).extend(values)
        return stats

    @guarded
    def _open(self) -> None:
        for driver in self.drivers:
            driver.launch()
        self._loop.run(None)
        everyone = [driver.agents for driver in self.drivers]
        behaviors = [behavior for agents in everyone for behavior in agents.behaviors.values()]
        check_sensor_choices(self.options.decoding.sensors, behaviors)
        self._router.warn_of_no_ops(behaviors)
        by_behavior = self.options.decoding.reset_on_done
        self._router.warn_of_misspelled(
            by_behavior if isinstance(by_behavior, Mapping) else (),
            [key for agents in everyone for key in agents.tick.behavior_keys],
        )
        self.state, self._loop.is_opening = PoolState.UNUSED, False

    def _usable_seed(self, seed: int | None) -> int | None:
        if seed is None or (self.source.can_relaunch and self.options.env.relaunch_on_seed):
            return seed
        if not (self.state is PoolState.UNUSED and seed == self.options.player.seed):
            self.warnings.once(
                "seed",
                "Unity takes a seed only as it starts, and this env does not start it again. So "
                "reset(seed=...) does not seed the game. Pass seed= when you make the env.",
            )
        return None

    def _shut_down(self) -> None:
        with ExitStack() as stack:
            stack.callback(self.source.close)
            for driver in self.drivers:
                stack.callback(driver.close)
            if self.is_forked or not self.drivers:
                return
            is_orderly = self.state in (PoolState.READY, PoolState.PENDING)
            for driver in self.drivers:
                driver.stop(lets_step_finish=is_orderly)
            self._loop.wait_until_stopped()

"""All of an env's players under one selector: the one loop, its deadlines and its restarts."""

import enum
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from gymnasium.error import ResetNeeded

from unity_gym._options import Build, EnvKeywords, Options, checked_integer, optional_integer
from unity_gym._reporting import Warnings, logger
from unity_gym._runner.collector import Collector, PlayerAgents, Task
from unity_gym._runner.driver import PlayerDriver, PlayerLoss
from unity_gym._runner.guard import CallGuard
from unity_gym._runner.policies import Answer, PolicyRouter, reply_to
from unity_gym._runner.reset import Progress, ResetKind, choose_reset
from unity_gym._session import source_for
from unity_gym._spaces import SpaceCache, SpacesFactory, default_spaces
from unity_gym._specs import check_sensor_choices
from unity_gym._ticks import Actions
from unity_gym._transport import SocketSelector
from unity_gym.errors import PlayerExitedError
from unity_gym.side_channels._parameters import checked_parameters

_C = TypeVar("_C", bound=Collector[Any])

_POLL_SECONDS = 0.1  # the longest wait for a socket; silent players are checked this often
_STOP_POLL_SECONDS = 0.005
_CLOSING_READS = 8  # a few frames can come before the end of a connection
_PLAY_ADVICE = (
    "The next reset() waits for Play. If you set max_restarts, step() waits for Play too."
)


class ResetNeededError(ResetNeeded, ValueError):
    """A caller's mistake, as Gymnasium names it."""


class PoolState(enum.Enum):
    """Which of the caller's calls may come next. `reset` and `close` always may."""

    OPENING = enum.auto()
    UNUSED = enum.auto()  # no reset has been made
    READY = enum.auto()  # for `send`
    PENDING = enum.auto()  # a step or reset is under way, for `receive`
    INTERRUPTED = enum.auto()  # set during each call, so it stays if the call raises


@dataclass(eq=False)
class _Player:
    """One player's part in the caller's step or reset."""

    driver: PlayerDriver
    collector: Collector[Any]
    progress: Progress = Progress.UNUSED
    task: Task[Any] | None = None
    is_stepping: bool = False  # the task is a step, not a reset
    resets_at_tick: bool = False  # the task starts with a scene reset, once the player has a tick
    answer: Answer | None = None  # what the task has yielded, until it is sent
    result: Any = None  # what the task has returned, until `receive` returns it
    was_restarted: bool = False


class PlayerPool(Generic[_C]):
    """Owns an env's players, and runs a collector's tasks on each. Only this class waits.

    `reset` and `send` start the players' work, and `receive` returns their collectors' results.
    Time counts toward `timeout` only while the loop is waiting for a player.
    """

    def __init__(self, build: Build, keywords: EnvKeywords, players: int = 1) -> None:
        """Check the arguments. `opened` starts the players."""
        self.given_build = build
        self.source = source_for(build)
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
        self.guard = CallGuard()
        self.state = PoolState.OPENING
        self.collectors: list[_C] = []
        self.drivers: list[PlayerDriver] = []
        self._players: list[_Player] = []
        self._selector = SocketSelector()
        self._poll_seconds = min(_POLL_SECONDS, (options.player.timeout or 1) / 10)
        self._next_alive_check = 0.0
        self._restarts = 0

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
            self._players.append(_Player(driver, collector, task=collector.after_reset()))
        try:
            self.guard.call(self._shut_down, self._open)
            yield
        except BaseException:
            self.close()
            raise

    def reset(self, seed: int | None, options: Mapping[str, Any] | None = None) -> None:
        """Begin to reset every player, and drop any step or reset that is under way."""
        self.guard.call(self._shut_down, self._reset, seed, options)

    def send(self, answers: Mapping[int, Answer | None]) -> None:
        """Begin a step of these players, or raise with nothing sent. None is no reply at all."""
        self.guard.call(self._shut_down, self._send_answers, answers)

    def send_reply(self, reply: Mapping[str, Actions]) -> None:
        """Begin a step of the only player, with Unity's own form of actions."""
        self.guard.call(self._shut_down, self._send, {0: reply})

    def receive(self, min_players: int | None = None) -> dict[int, Any]:
        """Wait until `min_players` (by default all) have a result, and return all results."""
        return self.guard.call(self._shut_down, self._receive, min_players or self.size)

    def close(self) -> None:
        """End every player. Repeatable, and safe at any moment."""
        self.guard.close(self._shut_down)

    def check_can_step(self) -> None:
        """Raise `ValueError` unless the caller has the result of its last reset or step."""
        self.guard.check_open()
        if self.state is PoolState.PENDING:
            raise ResetNeededError(
                "A step is under way. Call reset() first, or step_wait() after step_async()."
            )
        if self.state is not PoolState.READY:
            why = (
                "" if self.state is PoolState.UNUSED else " The last step or reset did not finish."
            )
            raise ResetNeededError(f"Call reset() before step().{why}")

    def restarted(self) -> list[bool]:
        """Return, for each player, whether it was replaced in its latest step or reset."""
        return [player.was_restarted for player in self._players]

    def set_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Queue environment parameters for every player, or for none if they are refused."""
        checked = checked_parameters(parameters)
        self.guard.check_open()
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

    # The caller's calls

    def _open(self) -> None:
        for driver in self.drivers:
            driver.launch()
        self._run(self.size)
        everyone = [driver.agents for driver in self.drivers]
        behaviors = [behavior for agents in everyone for behavior in agents.behaviors.values()]
        check_sensor_choices(self.options.decoding.sensors, behaviors)
        self._router.warn_of_no_ops(behaviors)
        by_behavior = self.options.decoding.reset_on_done
        self._router.warn_of_misspelled(
            by_behavior if isinstance(by_behavior, Mapping) else (),
            [key for agents in everyone for key in agents.tick.behavior_keys],
        )
        self.state = PoolState.UNUSED

    def _reset(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        if options is not None and not isinstance(options, Mapping):
            raise TypeError(
                f'options must be a dict such as {{"parameters": ...}}, not {options!r}.'
            )
        seed = self._usable_seed(optional_integer("seed", seed, 0))
        self.set_parameters((options or {}).get("parameters") or {})
        for driver in self.drivers:
            driver.settings.drop_oversized_messages()
        before, self.state = self.state, PoolState.INTERRUPTED
        for player in self._players:
            self._begin_reset(player, seed, before)
        self._advance(self.size)
        self.state = PoolState.PENDING

    def _begin_reset(self, player: _Player, seed: int | None, before: PoolState) -> None:
        driver, was_unused = player.driver, before is PoolState.UNUSED
        if driver.is_waiting and not self.source.can_relaunch:
            self._read_until_closed(driver)
        is_under_way = player.task is not None or (player.result is not None and not was_unused)
        is_unfinished = is_under_way or before is PoolState.INTERRUPTED
        status = driver.status(Progress.UNFINISHED if is_unfinished else player.progress)
        kind = choose_reset(status, seed, self.options.env.scene_reset)
        logger.info("Player %d: reset, by %s", driver.agents.index, kind.value)
        player.progress = Progress.PLAYED if kind is ResetKind.CONTINUE else Progress.RESET
        player.is_stepping = player.was_restarted = False
        if kind is ResetKind.NONE:
            return
        if was_unused and player.collector.follows_episodes:
            driver.settings.channels.pop_stats()  # of episodes that the caller never sees
        player.task, player.answer, player.result = player.collector.after_reset(), None, None
        player.resets_at_tick = kind is ResetKind.SCENE
        if kind is ResetKind.RELAUNCH:
            driver.launch(seed, lets_step_finish=before is not PoolState.INTERRUPTED)
        elif kind is ResetKind.CONTINUE:
            driver.continue_without_reset()

    def _read_until_closed(self, driver: PlayerDriver) -> None:
        """Read what a waiting Editor has sent as it left. Some resets would send it nothing."""
        for _ in range(_CLOSING_READS):
            if not (ready := self._selector.wait(driver.sockets(), 0)) or driver.read(ready):
                return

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

    def _send_answers(self, answers: Mapping[int, Answer | None]) -> None:
        replies = self._replies({i: answer for i, answer in answers.items() if answer is not None})
        self._send({index: replies.get(index) for index in answers})

    def _send(self, replies: Mapping[int, Mapping[str, Actions] | None]) -> None:
        for index, reply in replies.items():
            self.drivers[index].settings.drop_oversized_messages(reply)
        self.guard.check_open()
        self.state = PoolState.INTERRUPTED
        for index, reply in replies.items():
            player = self._players[index]
            player.task, player.result = player.collector.after_step(), None
            player.progress, player.is_stepping, player.was_restarted = Progress.PLAYED, True, False
            if reply is not None:
                player.driver.begin_step()
                player.driver.step(reply)
        # Without this, the oldest generations would not begin their step until `receive`.
        while (prompting := [p for p in self._players if p.driver.is_mid_reply]) and self._poll(
            prompting, self._poll_seconds
        ):
            pass
        self.state = PoolState.PENDING

    def _receive(self, min_players: int) -> dict[int, Any]:
        if self.state is not PoolState.PENDING:
            raise ValueError("No step is under way. Call step_async() first.")
        self.state = PoolState.INTERRUPTED
        try:
            self._run(min_players)
        except BaseException:
            for driver in self.drivers:
                driver.stop_listening()
            raise
        results = {}
        for index, player in enumerate(self._players):
            if player.result is not None:
                results[index], player.result = player.result, None
        self.state = PoolState.READY
        return results

    def _shut_down(self) -> None:
        with ExitStack() as stack:
            for driver in self.drivers:
                stack.callback(driver.close)
            if self.guard.is_forked:
                return
            is_orderly = self.state in (PoolState.READY, PoolState.PENDING)
            for driver in self.drivers:
                driver.stop(lets_step_finish=is_orderly)
            while stopping := [player for player in self._players if player.driver.is_stopping]:
                self._poll(stopping, self._poll_seconds)

    # The loop

    def _run(self, min_players: int) -> None:
        """Serve all players until `min_players` have a result. Each is polled at least once."""
        has_polled = False
        while True:
            is_done = self._advance(min_players) >= min_players
            busy = [player for player in self._players if player.driver.is_busy]
            if is_done and (has_polled or not busy):
                return
            self.guard.check_open()
            self._poll(busy, 0 if is_done else self._poll_seconds)
            self._check_alive(busy)
            has_polled = True

    def _advance(self, min_players: int) -> int:
        """Run the tasks of the players that have a tick. Return how many players have a result."""
        answers, finished = {}, 0
        for index, player in enumerate(self._players):
            if player.task and player.answer is None and player.driver.is_waiting:
                self._resume(player, player.task)
            if player.answer is not None:
                answers[index] = player.answer
            finished += player.result is not None
        # Policies may be random, so the order of their calls must not depend on who is faster.
        if answers and (not self._router.has_policies or len(answers) + finished >= min_players):
            for index, reply in self._replies(answers).items():
                self._players[index].answer = None
                self.drivers[index].step(reply)
        return finished

    def _resume(self, player: _Player, task: Task[Any]) -> None:
        driver = player.driver
        if player.resets_at_tick:
            player.resets_at_tick = False
            driver.reset_scene()
            return
        try:
            command = next(task)
        except StopIteration as stop:
            player.task, player.result = None, stop.value
        else:
            if not isinstance(command, ResetKind):
                driver.check_step_time()
                player.answer = command
                return
            logger.info("Player %d: undoing discovery, by %s", driver.agents.index, command.value)
            driver.settings.channels.hold_stats()
            if command is ResetKind.RELAUNCH:
                driver.launch(driver.settings.seed)
            else:
                driver.reset_scene()
            return
        driver.settings.channels.release_stats()

    def _replies(self, answers: Mapping[int, Answer]) -> dict[int, dict[str, Actions]]:
        """Complete each player's answer with the actions of policies, and with no-ops."""
        router, everyone = self._router, [self.drivers[index].agents for index in answers]
        if not router.controls_all and self.state is not PoolState.OPENING:
            router.warn_of_no_ops(b for agents in everyone for b in agents.behaviors.values())
        if router.has_policies:
            decisions = [
                (agents.index, batch, agents.spaces_of(batch.behavior))
                for agents in everyone
                for batch in agents.events.decisions
                if router.has_policy(batch.behavior)
            ]
            router.add_policy_actions(answers, decisions)
        return {agents.index: reply_to(agents.tick, answers[agents.index]) for agents in everyone}

    def _poll(self, players: Sequence[_Player], seconds: float) -> bool:
        """Wait up to `seconds` for these busy players, and say whether any sent something."""
        began = time.monotonic()
        sockets: dict[socket.socket, int] = {}
        watched = []
        for player in players:
            own, has_request = player.driver.sockets(), player.driver.has_request()
            watched.append((player, own, has_request))
            sockets.update(own)
            if has_request or player.driver.is_stopping:
                seconds = min(seconds, 0 if has_request else _STOP_POLL_SECONDS)
        ready, has_data = self._selector.wait(sockets, seconds), False
        for player, own, has_request in watched:
            if has_request or not own.keys().isdisjoint(ready):
                has_data = True
                if loss := player.driver.read(ready):
                    self._restart(player, loss)
        # More than one wait means that Python itself was not running, as after Ctrl-Z.
        elapsed = min(time.monotonic() - began, self._poll_seconds)
        for player in players:
            if loss := player.driver.count_time(elapsed):
                self._restart(player, loss)
        return has_data

    def _check_alive(self, polled: Sequence[_Player]) -> None:
        if (now := time.monotonic()) < self._next_alive_check:
            return
        self._next_alive_check = now + self._poll_seconds
        for player in self._players:
            # With no restarts left, report a crash at once, even while another player is slow.
            is_fatal = player not in polled and self._restarts == self.options.env.max_restarts
            if (player.driver.is_busy or is_fatal) and (loss := player.driver.check_alive()):
                self._restart(player, loss)

    def _restart(self, player: _Player, loss: PlayerLoss) -> None:
        """Replace a lost player and its task, or raise `loss` past `max_restarts`."""
        self.guard.check_open()
        index, limit = player.driver.agents.index, self.options.env.max_restarts
        if self.state is PoolState.OPENING:
            raise loss
        is_stop = isinstance(loss, PlayerExitedError) and not self.source.can_relaunch
        # Lost in a step that the caller has given up, or stopped in the Editor during a reset.
        if player.resets_at_tick or (is_stop and not player.is_stepping):
            logger.info("Player %d: lost before its reset, so starting a new one", index)
            player.task, player.resets_at_tick = player.collector.after_reset(), False
            player.driver.launch()
            return
        if not limit:
            raise PlayerExitedError(f"{loss} {_PLAY_ADVICE}") if is_stop else loss
        if self._restarts == limit:
            raise type(loss)(f"{loss}\nAll of max_restarts={limit} are used up.")
        self._restarts += 1
        logger.info("Player %d: restart %d of %d", index, self._restarts, limit)
        self.warnings.once(
            ("restart", self._restarts),
            f"Player {index} is being restarted ({self._restarts} of max_restarts={limit}), and "
            f"its episodes end as truncated. {loss}",
        )
        collector = player.collector
        player.task = collector.after_restart() if player.is_stepping else collector.after_reset()
        # As played, so that a reset takes the new player's episodes as they are.
        player.progress, player.was_restarted = Progress.PLAYED, True
        player.driver.launch()

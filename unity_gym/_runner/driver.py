"""One player's state, from launch to exit. Only this file changes it. Nothing here waits.

STOPPED -> STARTING -> WAITING <-> RUNNING -> FINISHING
   ^                      |                       |
   +------------------ QUITTING <-----------------+

A player that dies, hangs or sends something malformed is STOPPED from any state.
"""

import enum
import math
import socket
from collections.abc import Collection, Mapping

from unity_gym._connection.process import signals_deferred
from unity_gym._connection.protocol import Codec, InitConfig
from unity_gym._connection.session import PlayerLoss, PlayerSettings, PlayerSource, Session
from unity_gym._options import Options
from unity_gym._reporting import in_python, logger, option_name
from unity_gym._runner.behavior_changes import FirstBehaviors
from unity_gym._runner.collectors.collector import PlayerAgents
from unity_gym._runner.graphics import Graphics
from unity_gym._runner.log_checks import LogChecker
from unity_gym._runner.reset import PlayerStatus, Progress, ResetKind
from unity_gym._ticks import Actions, DisconnectedError, Tick
from unity_gym.errors import LaunchError, SceneError, UnityError
from unity_gym.side_channels import EngineConfig

_FINISH_SECONDS = 2.0


class PlayerState(enum.Enum):
    """What a player is doing."""

    STOPPED = enum.auto()  # there is no player
    STARTING = enum.auto()  # it has yet to send its first tick
    WAITING = enum.auto()  # for our reply to its latest tick
    RUNNING = enum.auto()  # it has our reply, and works on the next tick
    FINISHING = enum.auto()  # as RUNNING, but the reply to that tick will be to quit
    QUITTING = enum.auto()
    # Set while bytes are sent or read. If an exception such as Ctrl-C leaves it set, it is not
    # known what the player has received, and only a relaunch helps.
    BROKEN = enum.auto()


STOPPING = (PlayerState.FINISHING, PlayerState.QUITTING)  # no socket tells of an exit
BUSY = (PlayerState.RUNNING, PlayerState.STARTING, *STOPPING)  # we wait for the player
_UNCONNECTED = (PlayerState.STARTING, PlayerState.BROKEN)


class PlayerDriver:
    """Launches, steps, resets and stops one of an env's players, as often as it takes.

    In a `BUSY` state, the loop waits for `sockets`, and then calls `read` and `count_time`.

    Attributes:
        codec: That of the latest player that has sent a tick.
    """

    codec: Codec
    state: PlayerState
    _session: Session

    def __init__(
        self, source: PlayerSource, options: Options, agents: PlayerAgents, follows_episodes: bool
    ) -> None:
        self.agents = agents
        self.settings = PlayerSettings(options.player, agents.index, agents.warnings)
        self._source = source
        self._options = options
        self._follows_episodes = follows_episodes
        self._checks_edits = follows_episodes and not source.can_relaunch
        self._first_behaviors = FirstBehaviors(agents.router)
        self._timeout = options.player.timeout or math.inf
        self._graphics = Graphics(options.player, source.controls_graphics, agents.warnings)
        self._log_checker = LogChecker(agents.warnings)
        self._next_config: InitConfig | None = None  # to launch with, once this player has stopped
        self._step_seconds = 0.0  # spent RUNNING since the caller's last step or reset
        self._timeout_hint = ""
        self._enter(PlayerState.STOPPED)

    @property
    def is_absent(self) -> bool:
        """Whether others decide when there will be a player."""
        return self.state is PlayerState.STARTING and self._session.endpoint.is_absent

    @property
    def is_mid_reply(self) -> bool:
        """Whether the player cannot begin its step until `read` has seen its prompt."""
        return self.state is PlayerState.RUNNING and self.codec.is_mid_reply

    def status(self, progress: Progress) -> PlayerStatus:
        """Return what the choice of a reset depends on."""
        return PlayerStatus(
            progress,
            self.settings.seed,
            self.state in (PlayerState.WAITING, PlayerState.RUNNING, PlayerState.STARTING),
            self.settings.has_pending_messages or self.codec.has_pending_parameters,
            self.agents.is_between_episodes(),
        )

    def launch(self, seed: int | None = None, *, lets_step_finish: bool = False) -> None:
        """Start a new player, once the old one has stopped. `next_config` explains the seed."""
        self.stop(lets_step_finish=lets_step_finish)
        self._next_config = self.settings.next_config(seed)
        if self.state is PlayerState.STOPPED:
            self._start_next()

    def set_engine(self, engine: EngineConfig) -> None:
        """Change the engine's settings from the next reset on, and for every later player."""
        if engine != self.settings.engine:
            self.settings.engine = engine
            self.codec.set_engine(engine)

    def begin_step(self, hint: str = "") -> None:
        """Start the time that the player has to complete one of the caller's steps or resets."""
        self._step_seconds, self._timeout_hint = 0.0, hint

    def check_step_time(self) -> None:
        """Raise `SceneError` if ticks keep coming, but none that completes the caller's step."""
        if self._step_seconds > self._timeout:
            timeout = option_name("timeout")
            removed = in_python(
                " If the game has removed them, use UnityParallelEnv, and set max_silent_ticks if "
                "it removed them without ending their episodes."
            )
            raise SceneError(
                f"The player kept running for {self._timeout:g} s, but the agents that this env "
                f"waits for did not request a decision. If they are slow, raise {timeout}.{removed}"
                f" {self._timeout_hint}".rstrip()
            )

    def reply(self, actions: Mapping[str, Actions] | None) -> None:
        """Answer the latest tick with an action for each of its decisions, or reset the scene."""
        assert self.state is PlayerState.WAITING
        if has_messages := self.settings.has_pending_messages:
            self.settings.drop_oversized_messages(actions)
        # Set first: if Ctrl-C comes after the parameters are taken, a relaunch sends them again.
        self.state = PlayerState.BROKEN
        messages = self.settings.take_messages(self._session.config.seed) if has_messages else ()
        try:
            if actions is None:
                self.agents.note_reset(ResetKind.SCENE)
                self.codec.reset(messages)
            else:
                self.codec.step(actions, messages)
        except UnityError:
            self.close()
            raise
        self._enter(PlayerState.RUNNING)

    def reset_scene(self) -> None:
        """Reply to the latest tick by resetting the scene."""
        self.begin_step()
        self.reply(None)

    def continue_without_reset(self) -> None:
        """Begin a reset that leaves it to Unity to restart the agents."""
        advice = in_python(' Pass scene_reset="always" to reset the scene after every episode.')
        self.begin_step(f"The game did not restart its agents by itself.{advice}")
        self.agents.note_reset(ResetKind.CONTINUE)

    def stop(self, *, lets_step_finish: bool = False) -> None:
        """Ask a waiting player to quit. End any other at once, unless its step may finish."""
        self._next_config = None
        if self.state is PlayerState.WAITING and not self.codec.is_reset_deferred:
            self._quit()
        elif self.state is PlayerState.RUNNING and lets_step_finish:
            self._enter(PlayerState.FINISHING)
        elif self.state not in STOPPING:
            self.close()

    def stop_listening(self) -> None:
        """Give up waiting for Play. The Editor freezes if its calls are not answered."""
        if not self._source.can_relaunch and self.state in _UNCONNECTED:
            self.close()

    def close(self) -> None:
        """End the player now, and release everything."""
        self.state = PlayerState.BROKEN
        if hasattr(self, "_session"):
            self._session.endpoint.close()
        self.state = PlayerState.STOPPED

    def sockets(self) -> dict[socket.socket, int] | None:
        """Return the sockets to wait for, with their selector events. None if `read` need not."""
        return {} if self.state is PlayerState.QUITTING else self._session.endpoint.sockets()

    def read(self, ready: Collection[socket.socket]) -> PlayerLoss | None:
        """Take in what the player has sent. Return the error if it has left."""
        state, self.state = self.state, PlayerState.BROKEN
        try:
            tick = self._session.read(ready)
            if tick is None:
                self.state = state
            elif state is PlayerState.FINISHING:
                self._quit()
            else:
                self._take_tick(tick, is_first=state is PlayerState.STARTING)
        except (DisconnectedError, UnityError) as error:
            if state is PlayerState.FINISHING:
                self._start_next()
            elif isinstance(error, DisconnectedError):
                return self._lose(has_exited=True)
            else:
                self.close()
                raise
        if self.state is PlayerState.WAITING:
            # After the try, so that an error from the caller's own channels or warning filters is
            # not taken for a fault of the player.
            if self.codec.inbox:
                messages, self.codec.inbox = self.codec.inbox, []
                self.settings.channels.deliver(messages)
            self.agents.checker.check(self.agents.events, self._graphics.is_off)
            self._log_checker.note_tick(self._session)
        return None

    def repeated_exception(self) -> str | None:
        """Return a C# exception that keeps coming in the latest player's log."""
        return self._session.endpoint.repeated_exception()

    def count_time(self, seconds: float) -> PlayerLoss | None:
        """Note time that the loop has waited for this player. Return the error past `timeout`."""
        if self.state is PlayerState.STARTING and self._source.can_relaunch and self.is_absent:
            return None  # its time begins when a cluster has room for it
        self._state_seconds += seconds
        if self.state in STOPPING:
            endpoint = self._session.endpoint
            if self.state is PlayerState.FINISHING:
                has_stopped = self._state_seconds > _FINISH_SECONDS
            else:
                has_stopped = endpoint.has_quit() or self._state_seconds > endpoint.quit_seconds
            if has_stopped:
                self._start_next()
            return None
        if self.state is not PlayerState.STARTING:
            self._step_seconds += seconds
        is_late = self._state_seconds > self._timeout and self.state in BUSY
        return self._lose(has_exited=self._session.endpoint.has_exited()) if is_late else None

    def check_alive(self) -> PlayerLoss | None:
        """Return the error if the process has ended. Its socket may not exist yet, or stay open.

        A player that has failed to connect runs on, and only its log tells.
        """
        if self.state is PlayerState.STARTING and (loss := self._lose_if_given_up()):
            return loss
        is_alive = self.state in (PlayerState.STARTING, PlayerState.RUNNING, PlayerState.WAITING)
        has_exited = is_alive and self._session.endpoint.has_exited()
        return self._lose(has_exited=True) if has_exited else None

    def _enter(self, state: PlayerState) -> None:
        self._state_seconds = 0.0
        self.state = state

    def _start_next(self) -> None:
        """End the player, and start the next if one is wanted."""
        self.close()
        config, self._next_config = self._next_config, None
        if config is None:
            return
        self._graphics.warn_if_no_display()
        graphics = self._graphics.is_on
        index, seed, build = self.agents.index, config.seed, self._source.build
        logger.info("Player %d: launching %r, seed %d, graphics %s", index, build, seed, graphics)
        self.settings.channels.hold_stats()  # those of discovery's steps may have to be dropped
        with signals_deferred():
            self.state = PlayerState.BROKEN
            endpoint = self._source.open(self._options, index=index, seed=seed, graphics=graphics)
            self._session = Session(endpoint, config, self._options.decoding, self.agents.warnings)
            self._enter(PlayerState.STARTING)

    def _take_tick(self, tick: Tick, is_first: bool) -> None:
        if self._checks_edits:
            self._first_behaviors.check(self._session.codec.behaviors)
        if is_first:
            if self._graphics.turn_on_for_cameras(self._session.codec.behaviors.values()):
                self._launch_again()
                return
            self.codec = self._session.codec
            self._graphics.note_start()
            self.agents.note_launch(self.codec.behaviors, self.codec.capabilities)
            self.begin_step()
        self.agents.tick = tick
        if self._follows_episodes:
            self.agents.events = self.agents.episodes.advance(tick)
        self._enter(PlayerState.WAITING)

    def _launch_again(self) -> None:
        self._next_config = self._session.config  # the same, so that no queued message is lost
        self._start_next()

    def _quit(self) -> None:
        self.state = PlayerState.BROKEN
        self.codec.quit()
        self._enter(PlayerState.QUITTING)

    def _lose_if_given_up(self) -> PlayerLoss | None:
        with signals_deferred():
            if error := self._session.endpoint.gave_up_error(self._session.stage):
                self.close()
        return error

    def _lose(self, has_exited: bool) -> PlayerLoss | None:
        """End the player and return the error, unless another launch may do better."""
        endpoint, stage = self._session.endpoint, self._session.stage
        with signals_deferred():
            self.state = PlayerState.BROKEN
            error: PlayerLoss = (
                endpoint.exited_error(stage)
                if has_exited
                else endpoint.timeout_error(stage, self._timeout, self._timeout_hint)
            )
            self.close()
        if self._graphics.headless_loss:
            return _failed_twice(self._graphics.headless_loss, error)
        has_played = hasattr(self, "codec")
        if has_played or not has_exited or not self._graphics.turn_on_after(error):
            return error
        try:
            self._launch_again()
        except LaunchError as second:
            return _failed_twice(error, second)
        return None


def _failed_twice(headless: PlayerLoss, with_graphics: UnityError) -> PlayerLoss:
    # The first error comes first: on a server, graphics often fail for reasons of their own.
    return type(headless)(f"{headless}\n\nWith graphics it failed too. {with_graphics}")

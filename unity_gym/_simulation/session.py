"""One place for a player, through as many launches as it takes."""

import enum
import math
import secrets
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from unity_gym._options import Options
from unity_gym._player import XVFB_ADVICE, Stage, can_show_graphics, interrupts_deferred, is_builtin
from unity_gym._protocol import MAX_REPLY_BYTES, Conversation, Greeting, conversation_for
from unity_gym._simulation.link import Link
from unity_gym._simulation.settings import engine_config, player_seed
from unity_gym._summary import Cast, Summary
from unity_gym._ticks import Actions, Tick
from unity_gym._warnings import Warnings
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError, UnityError
from unity_gym.side_channels._framing import Message
from unity_gym.side_channels._hub import Hub
from unity_gym.side_channels._parameters import Parameter, parameter_messages

WATCH_SECONDS = 0.2  # how often a silent player is checked for life
_QUIT_SECONDS = 5.0


class _State(enum.Enum):
    PLAYERS_TURN = enum.auto()
    OUR_TURN = enum.auto()
    # Also held while bytes move, so that an interrupt there leaves the truth behind.
    BROKEN = enum.auto()
    CLOSED = enum.auto()


class Session:
    """Launches a player, and then alternates: `receive` a tick, `step` or `reset` in answer.

    Sending and receiving are apart so that several players can work at once. Any `UnityError`
    ends the player; `relaunch` starts another with the same parameters and settings.

    Attributes:
        watched: Sessions whose player's death `receive` raises, however slow its own player is.
    """

    tick: Tick  # the latest
    conversation: Conversation
    _state: _State
    _link: Link

    def __init__(self, options: Options, warnings: Warnings, index: int = 0) -> None:
        self.watched: Iterable[Session] = ()
        self._options = options
        self._warnings = warnings
        self._index = index
        self._timeout = options.player.timeout or math.inf
        self._parameters = dict(options.player.parameters)
        self._unsent_parameters: dict[str, Parameter] = {}
        self._is_build = options.build is not None and not is_builtin(options.build)
        self._graphics = options.player.graphics
        if self._graphics is None and options.player.render_mode == "human":
            self._graphics = True
        self._hub = Hub(())
        self._relaunches = 0
        self._is_seed_chosen = options.player.seed is not None
        self.seed = secrets.randbits(64) if options.player.seed is None else options.player.seed
        self._greet()
        self._launch()

    @property
    def has_mail(self) -> bool:
        """Whether parameters or side-channel messages are waiting to be sent."""
        return bool(self._unsent_parameters) or self._hub.waiting or self.conversation.holds_mail

    @property
    def is_blind(self) -> bool:
        """Whether we started a build without graphics, so that its cameras cannot work."""
        return self._is_build and not self._graphics

    @property
    def is_answerable(self) -> bool:
        """Whether the player is waiting for an answer to `tick`."""
        return self._state is _State.OUR_TURN

    @property
    def is_starting(self) -> bool:
        """Whether the player has yet to send its first tick."""
        return self._state is _State.PLAYERS_TURN and self._stage is not Stage.RUNNING

    def summary(self, title: str, casts: list[Cast], players: int = 1) -> Summary:
        """Return this player's build and versions, above `casts`."""
        build, talk = self._options.build, self.conversation
        versions = talk.protocol_version, talk.package_version
        shown = None if build is None else str(build)
        return Summary(title, shown, *versions, players, self._state is _State.CLOSED, casts)

    def set_parameters(self, parameters: Mapping[str, Parameter]) -> None:
        """Send these with the next answer, and with every later launch."""
        self.check_open()
        self.conversation.check_parameters(parameters)
        self._parameters.update(parameters)
        self._unsent_parameters.update(parameters)

    def check_mail(self) -> None:
        """Raise `ValueError` if the waiting side-channel messages cannot fit in a reply."""
        if self._hub.waiting:
            self._hub.check_size(MAX_REPLY_BYTES)

    def pop_stats(self) -> dict[str, list[float]]:
        """Return the game's statistics since the last call."""
        return self._hub.pop_stats()

    def step(self, actions: Mapping[str, Actions]) -> None:
        """Answer `tick` with an action for each of its decisions."""
        self._answer(actions)

    def reset(self) -> None:
        """Answer `tick` by resetting the scene."""
        self._answer(None)

    def receive(self, hint: str = "") -> Tick:
        """Wait for the next tick. `hint` is added to the message of a timeout."""
        deadline = time.monotonic() + self._timeout
        while not self.poll(WATCH_SECONDS, deadline, hint):
            for session in self.watched:
                session._check_alive()
        return self.tick

    def poll(self, seconds: float, deadline: float, hint: str = "") -> bool:
        """Wait up to `seconds` for news from the player, and say whether a tick has come."""
        if self._failure:
            raise self._failure
        try:
            if self._has_news(seconds):
                self._read()
            elif self._link.has_exited():
                raise self._link.exited_error(self._stage)
            if self._state is _State.OUR_TURN:
                return True
            if time.monotonic() > deadline:
                raise self._link.timeout_error(self._stage, self._timeout, hint)
        except ConnectionError:
            raise self._ended_by(self._link.exited_error(self._stage)) from None
        except UnityError as error:
            self._ended_by(error)
            raise
        return False

    def settle(self) -> None:
        """Finish an exchange that was left open, if the player still can."""
        self.check_open()
        if self._state is _State.PLAYERS_TURN:
            with suppress(PlayerExitedError, PlayerTimeoutError):
                deadline = time.monotonic() + self._timeout
                while not self.poll(WATCH_SECONDS, deadline):
                    pass

    def relaunch(self, seed: int | None = None) -> None:
        """Replace the player. Without a `seed`, it gets the next one that follows from the last."""
        self.check_open()
        self._end_player()
        self._is_seed_chosen |= seed not in (None, self.seed)
        self.seed, self._relaunches = (
            (self.seed, self._relaunches + 1) if seed is None else (seed, 0)
        )
        if self._hub.has_sent and not callable(self._options.player.side_channels):
            self._warnings.once(
                "side channels",
                "The player was relaunched, and the new one has not had the messages that your "
                "side channels sent before. Give side_channels a function that makes and fills "
                "them, or give the env its seed= from the start.",
            )
        self._greet()
        self._launch()

    def warn_of_unused_seed(self, seed: int, *, is_unused: bool) -> None:
        """Say that a reset's seed has no effect, unless an unused player was started with it."""
        if not (is_unused and seed == self._options.player.seed):
            self._warnings.once(
                "seed",
                "Unity takes a seed only as it starts, and this env does not relaunch it, so "
                "reset(seed=...) seeds only the Python side. Pass seed= when you make the env.",
            )

    def check_open(self) -> None:
        """Raise `ValueError` after `close`."""
        if self._state is _State.CLOSED:
            raise ValueError("This environment is closed. Make a new one.")

    def ask_to_quit(self) -> None:
        """Tell a waiting player to exit, without waiting until it has."""
        if self._state is _State.OUR_TURN and self._link.is_ours:
            self._state = _State.BROKEN
            self.conversation.quit()
            self._quit_by = time.monotonic() + _QUIT_SECONDS

    def close(self) -> None:
        """End the player for good."""
        try:
            self._end_player()
        finally:
            self._state = _State.CLOSED

    def _greet(self) -> None:
        options = self._options.player
        channels = options.side_channels
        channels = list(channels(self._index) if callable(channels) else channels)
        self._hub.replace(channels)
        self.check_mail()
        seed = player_seed(self.seed, self._index, self._relaunches)
        self._unsent_parameters.clear()
        self._greeting = Greeting(
            seed,
            options.num_areas,
            parameter_messages(self._parameters, seed) + self._hub.take(),  # the last word wins
            engine_config(options),
            list(self._parameters),
            self._is_seed_chosen,
            bool(channels),
        )

    def _launch(self) -> None:
        graphics = self._is_build and bool(self._graphics)
        if graphics and not can_show_graphics():
            self._warnings.once(
                "graphics", f"Graphics are on, but there is no display. {XVFB_ADVICE}"
            )
        self._stage, self._quit_by = Stage.CONNECTING, 0.0
        self._failure: UnityError | None = None
        with interrupts_deferred():
            self._link = Link(
                self._options.build,
                self._options,
                index=self._index,
                seed=self._greeting.seed,
                graphics=graphics,
            )
            self._state = _State.PLAYERS_TURN

    def _check_alive(self) -> None:
        if self._state in (_State.PLAYERS_TURN, _State.OUR_TURN) and self._link.has_exited():
            raise self._ended_by(self._link.exited_error(self._stage))

    def _has_news(self, seconds: float) -> bool:
        if connection := self._link.connection:
            return connection.wait(seconds)
        self._state = _State.BROKEN
        connection = self._link.accept(seconds)
        self._state = _State.PLAYERS_TURN
        return connection is not None

    def _read(self) -> None:
        connection = self._link.connection
        assert connection
        self._state = _State.BROKEN
        data = connection.read()
        if self._stage is Stage.CONNECTING:
            assert data is not None  # a connection is accepted with its first message
            self._stage = Stage.HANDSHAKE
            self.conversation = conversation_for(connection.path, data)(
                connection.send, self._greeting, self._options.decoding, self._warnings
            )
        tick = None if data is None else self.conversation.feed(data)
        if tick is None:
            if self._stage is Stage.HANDSHAKE and self.conversation.has_shaken_hands:
                self._stage = Stage.FIRST_TICK
            self._state = _State.PLAYERS_TURN
        elif self._stage is not Stage.RUNNING and self._wants_graphics():
            # The same greeting again, so that nothing the user queued is lost.
            self._graphics = True
            self._link.close()
            self._launch()
        else:
            self.tick, self._stage, self._state = tick, Stage.RUNNING, _State.OUR_TURN
            if self.conversation.inbox:
                messages, self.conversation.inbox = self.conversation.inbox, []
                self._hub.deliver(messages)

    def _wants_graphics(self) -> bool:
        if self._graphics is not None or not self._is_build:
            return False
        behaviors = self.conversation.behaviors.values()
        cameras = [sensor.key for behavior in behaviors for sensor in behavior.cameras]
        if cameras and not can_show_graphics():
            self._warnings.once(
                "graphics",
                f"Sensor {cameras[0]!r} may be a camera, which is blank without graphics, and "
                f"there is no display. {XVFB_ADVICE} If it is none, pass graphics=False.",
            )
            return False
        return bool(cameras)

    def _answer(self, actions: Mapping[str, Actions] | None) -> None:
        if self._state is not _State.OUR_TURN:
            self.check_open()
            raise ValueError("The last step did not finish. Call reset() before stepping again.")
        if has_mail := self.has_mail:
            self.check_mail()
        self._state = _State.BROKEN  # first, so that parameters are either sent or relaunched with
        messages = self._take_mail() if has_mail else ()
        try:
            if actions is None:
                self.conversation.reset(messages)
            else:
                self.conversation.step(actions, messages)
        except UnityError as error:
            raise self._ended_by(error) from None
        self._state = _State.PLAYERS_TURN
        if self.conversation.is_mid_answer:
            # Or the player would stand still until `receive`, and not work beside the others.
            with suppress(UnityError):  # `receive` raises it again
                self.poll(WATCH_SECONDS, math.inf)

    def _take_mail(self) -> list[Message]:
        messages = parameter_messages(self._unsent_parameters, self._greeting.seed)
        self._unsent_parameters.clear()
        return messages + self._hub.take()

    def _ended_by(self, error: UnityError) -> UnityError:
        self._state, self._failure = _State.BROKEN, error
        self._link.close()
        return error

    def _end_player(self) -> None:
        self.ask_to_quit()
        self._state = _State.BROKEN
        self._link.close(grace=max(0, self._quit_by - time.monotonic()))

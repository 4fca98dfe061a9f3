"""What a player is told: its seed, engine settings, parameters and side-channel messages."""

import secrets
from collections.abc import Mapping

import numpy as np

from unity_gym._connection.protocol import InitConfig, SideChannelManager
from unity_gym._options import PlayerOptions
from unity_gym._reporting import Warnings
from unity_gym._ticks import Actions
from unity_gym.side_channels._engine import REAL_TIME, TRAINING
from unity_gym.side_channels._messages import Message
from unity_gym.side_channels._parameters import Parameter, parameter_messages


class PlayerSettings:
    """The settings of one of an env's players, through all its launches.

    Attributes:
        seed: The user's seed, from which that of each launch follows.
        engine: What each new player's engine is set to.
    """

    def __init__(self, options: PlayerOptions, index: int, warnings: Warnings) -> None:
        self._options = options
        self._index = index
        self._warnings = warnings
        self._parameters = dict(options.parameters)
        self._unsent_parameters: dict[str, Parameter] = {}
        self._launches = 0  # since `seed` was set
        self._is_seed_chosen = options.seed is not None
        self.seed = secrets.randbits(64) if options.seed is None else options.seed
        self.channels = SideChannelManager(())
        engine = REAL_TIME if options.render_mode == "human" else TRAINING
        self.engine = engine._replace(time_scale=options.time_scale or engine.time_scale)

    @property
    def has_pending_messages(self) -> bool:
        """Whether parameters or side-channel messages are waiting to be sent."""
        has_channels = self._options.side_channels
        return bool(
            self._unsent_parameters or (has_channels and self.channels.has_pending_messages)
        )

    def set_parameters(self, parameters: Mapping[str, Parameter]) -> None:
        """Send these with the next reply, and with every later launch."""
        self._parameters.update(parameters)
        self._unsent_parameters.update(parameters)

    def drop_oversized_messages(self, actions: Mapping[str, Actions] | None = None) -> None:
        """Raise `ValueError` for messages that do not fit beside `actions`, and drop them."""
        if self.channels.has_pending_messages:
            parameters = parameter_messages(self._unsent_parameters, 0)
            self.channels.drop_oversized_messages(actions or {}, parameters)

    def take_messages(self, launch_seed: int) -> list[Message]:
        """Return all that is waiting to be sent."""
        unsent, self._unsent_parameters = self._unsent_parameters, {}
        return parameter_messages(unsent, launch_seed) + self.channels.take()

    def next_config(self, seed: int | None) -> InitConfig:
        """Return what to tell a new player. Without a `seed`, one follows from the last."""
        options = self._options
        if seed is not None:
            self._is_seed_chosen |= seed != self.seed
            self.seed, self._launches = seed, 0
        launch_seed = player_seed(self.seed, self._index, self._launches)
        self._launches += 1
        channels = options.side_channels
        if self.channels.has_sent and not callable(channels):
            self._warnings.once(
                "side channels",
                "The player was relaunched, and the new player has not received the messages that "
                "your side channels sent before. Give side_channels a function that makes the "
                "channels and queues their messages. If a seed caused the relaunch, pass that "
                "seed= when you make the env.",
            )
        channels = list(channels(self._index) if callable(channels) else channels)
        self.channels.replace(channels)
        self._unsent_parameters = dict(self._parameters)
        self.drop_oversized_messages()
        return InitConfig(
            launch_seed,
            options.num_areas,
            self.take_messages(launch_seed),
            self.engine,
            list(self._parameters),
            self._is_seed_chosen,
            bool(channels),
            options.defers_reset,
        )


def player_seed(seed: int, index: int, relaunches: int) -> int:
    """Return the 31-bit seed for one launch of one player, from a user's seed of any size."""
    if index == relaunches == 0 and seed < 2**31:
        return seed
    sequence = np.random.SeedSequence(seed, spawn_key=(index, relaunches))
    return int(sequence.generate_state(1)[0]) >> 1

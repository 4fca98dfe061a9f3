"""The seed and the engine settings that a player starts with."""

import numpy as np

from unity_gym._options import PlayerOptions
from unity_gym.side_channels import EngineConfig, EngineConfigurationChannel
from unity_gym.side_channels._framing import Message
from unity_gym.side_channels._hub import Hub

# As Unity's trainer sends them. Without any, a build runs in real time.
_TRAINING = EngineConfig(84, 84, 5, 20.0, -1, 60)
_WATCHING = EngineConfig(1280, 720, 5, 1.0, 60, 0)


def player_seed(seed: int, index: int, relaunches: int) -> int:
    """Return the 31-bit seed for one launch of one player, from a user's seed of any size."""
    if index == relaunches == 0 and seed < 2**31:
        return seed
    sequence = np.random.SeedSequence(seed, spawn_key=(index, relaunches))
    return int(sequence.generate_state(1)[0]) >> 1


def engine_messages(options: PlayerOptions) -> list[Message]:
    """Return the messages that set the window, the quality and the speed."""
    config = _WATCHING if options.render_mode == "human" else _TRAINING
    channel = EngineConfigurationChannel()
    channel.set_configuration(config._replace(time_scale=options.time_scale or config.time_scale))
    return Hub([channel]).take()

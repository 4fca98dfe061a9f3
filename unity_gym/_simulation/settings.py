"""The seed and the engine settings that a player starts with."""

import numpy as np

from unity_gym._options import PlayerOptions
from unity_gym.side_channels._engine import REAL_TIME, TRAINING, EngineConfig


def player_seed(seed: int, index: int, relaunches: int) -> int:
    """Return the 31-bit seed for one launch of one player, from a user's seed of any size."""
    if index == relaunches == 0 and seed < 2**31:
        return seed
    sequence = np.random.SeedSequence(seed, spawn_key=(index, relaunches))
    return int(sequence.generate_state(1)[0]) >> 1


def engine_config(options: PlayerOptions) -> EngineConfig:
    """Return the window, the quality and the speed."""
    config = REAL_TIME if options.render_mode == "human" else TRAINING
    return config._replace(time_scale=options.time_scale or config.time_scale)

"""Unity's low-level Python API, as `mlagents-envs` 1.1 has it."""

from unity_gym.compat.mlagents_envs import (
    base_env,
    env_utils,
    environment,
    exception,
    logging_util,
    registry,
    side_channel,
    timers,
)

__all__ = [
    "base_env",
    "env_utils",
    "environment",
    "exception",
    "logging_util",
    "registry",
    "side_channel",
    "timers",
]
__version__ = "1.1.0"  # of the API, for code that checks it

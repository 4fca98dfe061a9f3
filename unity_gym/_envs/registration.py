"""Makes the envs known to Gymnasium's `make` and `make_vec`, and to PettingZoo's `make`."""

from typing import Any

import gymnasium
import pettingzoo

from unity_gym._envs.vector import UnityVectorEnv
from unity_gym._options import Build


def register() -> None:
    """Register `Unity-v0`."""
    gymnasium.register(
        "Unity-v0",
        entry_point="unity_gym:UnityEnv",
        vector_entry_point=f"{__name__}:{vector_env_of_size.__name__}",
    )
    if hasattr(pettingzoo, "register"):  # older releases have no registry
        # PettingZoo does not read the module before a colon, so Gymnasium's id is a name there.
        for name in ("Unity-v0", "unity_gym/Unity-v0", "unity_gym:Unity-v0"):
            pettingzoo.register("aec", name, "unity_gym:UnityAECEnv")
            pettingzoo.register("parallel", name, "unity_gym:UnityParallelEnv")


def vector_env_of_size(build: Build, num_envs: int = 1, **options: Any) -> UnityVectorEnv:
    """Return a vector env of `num_envs` rows, or of one whole player if that is 1."""
    env = UnityVectorEnv(build, **options)
    if num_envs in (1, env.num_envs):
        return env
    env.close()
    players, left_over = divmod(num_envs, env.num_envs)
    if "num_processes" in options:
        raise ValueError(f"Those players have {env.num_envs} rows, not {num_envs}. Omit num_envs.")
    if left_over or players < 1:
        raise ValueError(
            f"num_envs counts rows, and one player has {env.num_envs} agents, so it must be a "
            f"multiple of {env.num_envs}, or 1 for one whole player. It is {num_envs}."
        )
    return vector_env_of_size(build, num_envs, num_processes=players, **options)

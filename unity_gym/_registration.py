"""Makes the envs known to Gymnasium's `make` and `make_vec`, and to PettingZoo's `make`."""

import gymnasium
import pettingzoo


def register() -> None:
    """Register `Unity-v0`."""
    gymnasium.register(
        "Unity-v0",
        entry_point="unity_gym:UnityEnv",
        vector_entry_point="unity_gym._envs.make_vec:vector_env_of_size",
    )
    if hasattr(pettingzoo, "register"):  # older releases have no registry
        # PettingZoo does not read the module before a colon, so Gymnasium's id is a name there.
        for name in ("Unity-v0", "unity_gym/Unity-v0", "unity_gym:Unity-v0"):
            pettingzoo.register("aec", name, "unity_gym:UnityAECEnv")
            pettingzoo.register("parallel", name, "unity_gym:UnityParallelEnv")

"""Stable-Baselines3 on Unity: a VecEnv, and a trainer for any scene. They need the `sb3` extra."""

try:
    from unity_gym.sb3._vec_env import UnityVecEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"unity_gym.sb3 needs the sb3 extra ({error}): pip install stable-baselines3 sb3-contrib"
    ) from error

from unity_gym.sb3._spaces import VecMaskObservation

__all__ = ["UnityVecEnv", "VecMaskObservation"]

UnityVecEnv.__module__ = __name__  # which its pickles name

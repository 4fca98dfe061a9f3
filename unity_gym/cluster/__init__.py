"""An env whose players run on a Ray cluster. It needs the `cluster` extra."""

from unity_gym.cluster._env import UnityClusterEnv

__all__ = ["UnityClusterEnv"]

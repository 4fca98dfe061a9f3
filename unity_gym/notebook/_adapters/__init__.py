"""One way to step every kind of env: actions by agent in, results by agent out."""

from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv
from pettingzoo import AECEnv, ParallelEnv

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.group_env import UnityGroupEnv
from unity_gym._envs.interface import BaseEnv
from unity_gym.notebook._adapters.adapter import EnvAdapter
from unity_gym.notebook._adapters.async_adapter import AsyncAdapter
from unity_gym.notebook._adapters.group_adapter import GroupAdapter
from unity_gym.notebook._adapters.named_adapters import AecAdapter, ParallelAdapter, RllibAdapter
from unity_gym.notebook._adapters.row_adapters import (
    DummyVecAdapter,
    GymnasiumAdapter,
    Sb3Adapter,
    VectorAdapter,
)


def adapter_for(env: Any) -> EnvAdapter:
    """Return the adapter for one of our envs, or for a wrapper around one."""
    inner: Any = getattr(env, "unwrapped", env)
    is_dummy_vec_env = hasattr(env, "env_method") and hasattr(inner, "envs")
    core = inner.envs[0].unwrapped if is_dummy_vec_env else inner
    if not isinstance(core, BaseEnv):
        raise TypeError(
            f"Expected an env of unity_gym, or a wrapper around one, not {type(env).__name__}."
        )
    if is_dummy_vec_env:
        return DummyVecAdapter(env, core)
    if isinstance(core, UnityGroupEnv):
        return GroupAdapter(env, core)
    if hasattr(env, "get_observation_space"):  # to name RLlib's class would need Ray
        return RllibAdapter(env, core)
    adapters: dict[type, Any] = {
        gymnasium.Env: GymnasiumAdapter,
        VectorEnv: VectorAdapter,
        ParallelEnv: ParallelAdapter,
        AECEnv: AecAdapter,
        UnityAsyncEnv: AsyncAdapter,
    }
    kind = next((adapters[api] for api in adapters if isinstance(env, api)), Sb3Adapter)
    return kind(env, core)

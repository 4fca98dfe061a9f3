"""What `gymnasium.make_vec` calls. Stored env specs name this module, so it cannot move."""

from typing import Any

from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._options import Build


def vector_env_of_size(build: Build, num_envs: int = 1, **options: Any) -> UnityVectorEnv:
    """Return a vector env of `num_envs` rows, or of one whole player if that is 1."""
    env = UnityVectorEnv(build, **options)
    if num_envs in (1, env.num_envs):
        return env
    env.close()
    players, left_over = divmod(num_envs, env.num_envs)
    if "num_processes" in options:
        raise ValueError(
            f"These players have {env.num_envs} rows, not num_envs={num_envs}. Pass only one of "
            "num_envs and num_processes."
        )
    if left_over or players < 1:
        raise ValueError(
            f"num_envs counts rows, and one player has {env.num_envs} agents. So it must be a "
            f"multiple of {env.num_envs}, or 1 for one whole player. It is {num_envs}."
        )
    return vector_env_of_size(build, num_envs, num_processes=players, **options)

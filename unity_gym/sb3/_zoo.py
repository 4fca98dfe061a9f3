"""A scene with many agents in RL Zoo, which makes single envs and lets a wrapper replace them."""

from typing import Any, NoReturn

import gymnasium
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from unity_gym._envs.ids import with_build
from unity_gym.sb3._vec_env import UnityVecEnv


class VecEnvArguments(gymnasium.Env[Any, Any]):
    """The env of the id `UnityVec-v0`. It starts no player, and holds what `make` was given."""

    metadata = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012

    def __init__(self, **keywords: Any) -> None:
        self.unity_keywords = with_build(keywords)
        self.observation_space, self.action_space = spaces.Discrete(1), spaces.Discrete(1)

    def reset(self, **keywords: Any) -> NoReturn:
        raise ValueError(
            "UnityVec-v0 needs `vec_env_wrapper: unity_gym.sb3.all_agents` in RL Zoo's "
            "configuration. Elsewhere, use unity_gym.sb3.UnityVecEnv."
        )


def all_agents(venv: VecEnv) -> UnityVecEnv:
    """Replace a VecEnv of the id `UnityVec-v0` by a `UnityVecEnv` with a player for each env.

    Name this function as the `vec_env_wrapper` in RL Zoo's configuration.

    Args:
        venv: The VecEnv that RL Zoo has made. It is closed.

    Returns:
        An env with a row for each agent of each player.

    Raises:
        ValueError: The env id is not `UnityVec-v0`.
    """
    try:
        if not venv.has_attr("unity_keywords"):
            raise ValueError("all_agents needs the env id UnityVec-v0. Pass --env UnityVec-v0.")
        keywords = {"num_processes": venv.num_envs, **venv.get_attr("unity_keywords")[0]}
    finally:
        venv.close()
    return UnityVecEnv(**keywords)

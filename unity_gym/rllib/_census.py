"""Meets a scene's behaviors before RLlib fixes its agents."""

from unity_gym._envs.base import random_chooser
from unity_gym._envs.parallel import UnityParallelEnv


def take_census(env: UnityParallelEnv, steps: int) -> None:
    """Play random legal actions, so that `env.possible_agents` gains those that come late."""
    choose = random_chooser(0)
    for _ in range(steps):
        if not env.agents:
            env.reset()
        env.step(env.choose_actions(choose))
    env.pop_stats()

"""Meets a scene's behaviors before RLlib fixes its agents."""

import copy
from typing import Any

import numpy as np
from gymnasium import Space

from unity_gym._envs.parallel import UnityParallelEnv
from unity_gym.rllib._mappings import prefix_of


def take_census(env: UnityParallelEnv, steps: int) -> None:
    """Play random legal actions, so that `env.possible_agents` gains those that come late."""
    samplers: dict[str, Space[Any]] = {}
    for _ in range(steps):
        if not env.agents:
            env.reset()
        actions = {}
        for member in env._runner.roster.live.values():
            form, prefix = member.format.actions, prefix_of(member.name)
            if prefix not in samplers:
                samplers[prefix] = copy.deepcopy(form.space)
                samplers[prefix].seed(0)
            mask = form.sample_mask(member.mask.astype(np.int8)) if form.spec.branches else None
            actions[member.name] = samplers[prefix].sample(mask)
        env.step(actions)
    env.pop_stats()

"""The PettingZoo parallel env."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import ParallelEnv

from unity_gym._envs.zoo import ZooEnv
from unity_gym._options import Build
from unity_gym._runner import Member

_Infos = dict[str, dict[str, Any]]


class UnityParallelEnv(ZooEnv, ParallelEnv[str, Any, Any], public=True):
    """Every exposed agent of one player, by name, as a PettingZoo parallel env.

    A step ends when a live agent asks. One that did not ask stays in every dict, with its last
    observation, reward 0 and `info["deciding"]` false. `docs/options.md` lists the shared options.

    Args:
        respawn: With `"wait"`, each slot plays one episode between resets. With `"join"`, every
            new episode joins under a new name, and play ends only at `max_cycles`.
        max_cycles: The number of steps after which every agent is truncated.
        max_silent_ticks: The number of ticks after which a silent agent is truncated.
    """

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], _Infos]:
        """Return the first observations and infos of the agents that have asked.

        A `seed` relaunches the player, since Unity takes one only as it starts.
        `options={"parameters": ...}` sets environment parameters first.
        """
        return self._shown(self._reset(seed, options))

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, float], dict[str, bool], dict[str, bool], _Infos]:
        """Send an action for each agent that asked. Those for idle or ended agents are ignored."""
        if not isinstance(actions, Mapping):
            raise TypeError(f"actions must map agents' names to their actions, not {actions!r}.")
        members = self._runner.step(actions)
        observations, infos = self._shown(members)
        return (
            observations,
            {member.name: member.reward for member in members},
            {member.name: member.terminated for member in members},
            {member.name: member.truncated for member in members},
            infos,
        )

    def _shown(self, members: list[Member]) -> tuple[dict[str, Any], _Infos]:
        self._film(members)
        self.agents = [member.name for member in members if not member.has_ended]
        observations = {m.name: m.format.observations.single(m.observation) for m in members}
        return observations, {member.name: self._info(member) for member in members}


def parallel_env(build: Build, **options: Any) -> UnityParallelEnv:
    """Return a `UnityParallelEnv`, under the name that PettingZoo's own modules use."""
    return UnityParallelEnv(build, **options)

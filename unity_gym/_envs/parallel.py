"""The PettingZoo parallel env."""

from collections.abc import Iterable, Mapping
from typing import Any

from pettingzoo import ParallelEnv
from typing_extensions import Unpack

from unity_gym._envs.pettingzoo_base import PettingZooBase, PettingZooKeywords
from unity_gym._options import Build
from unity_gym._runner.named import AgentState

_Infos = dict[str, dict[str, Any]]


class UnityParallelEnv(PettingZooBase, ParallelEnv[str, Any, Any], public=True):  # type: ignore[override]
    """Every controlled agent of one player, by name, as a PettingZoo parallel env.

    A step ends when a live agent asks. One that did not ask stays in every dict, with its last
    observation, reward 0 and `info["deciding"]` false. `docs/reference/options.md` lists the shared options.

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
        return self._to_output(self._reset(seed, options))

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, float], dict[str, bool], dict[str, bool], _Infos]:
        """Send an action for each agent that asked. Those for idle or ended agents are ignored."""
        states = self._step(actions)
        observations, infos = self._to_output(states)
        return (
            observations,
            {state.name: state.reward for state in states},
            {state.name: state.terminated for state in states},
            {state.name: state.truncated for state in states},
            infos,
        )

    def _to_output(self, states: list[AgentState]) -> tuple[dict[str, Any], _Infos]:
        self._states = states
        self.agents = [state.name for state in states if not state.has_ended]
        observations = {s.name: self._observation_of(s) for s in states}
        return observations, self._infos(states)

    def _shown_states(self) -> Iterable[AgentState]:
        return self._states


def parallel_env(build: Build, **options: Unpack[PettingZooKeywords]) -> UnityParallelEnv:
    """Return a `UnityParallelEnv`, under the name that PettingZoo's own modules use."""
    return UnityParallelEnv(build, **options)

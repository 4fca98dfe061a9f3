"""The PettingZoo parallel env."""

from collections.abc import Iterable, Mapping
from typing import Any

from pettingzoo import ParallelEnv
from typing_extensions import Unpack

from unity_gym._envs.named_env import PettingZooEnv, PettingZooKeywords
from unity_gym._envs.option_help import shows_options
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.collectors.named_collector import AgentState

_Infos = dict[str, dict[str, Any]]


@shows_options(EnvKeywords)
class UnityParallelEnv(PettingZooEnv, ParallelEnv[str, Any, Any], public_in="unity_gym"):  # type: ignore[override]
    """A PettingZoo parallel env with a name for each agent that your code controls.

    It runs one player. A step ends when at least one live agent requests a decision. A live agent
    that did not request one stays in every dict, with its last observation, reward 0 and
    `info["deciding"]` false.

    Args:
        build: The path of a Unity build, `"builtin:NAME"` for a built-in scene, or None to wait for
            Play in the Unity Editor.
        respawn: What happens when Unity restarts an agent. With `"wait"`, each slot plays one
            episode, and then waits for `reset()`. With `"join"`, each new episode joins under a new
            name, and play ends only at `max_cycles`.
        max_cycles: The number of parallel steps after which every agent is truncated. By default
            there is no limit.
        max_silent_ticks: An agent that has not reported for this many ticks is truncated. By
            default there is no limit. For builds up to API-13, which do not report that an agent
            was removed, the default is 1,000.
        **options: The options that all envs share. See `docs/reference/options.md`.

    Raises:
        LaunchError: The build could not be found or started.
    """

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], _Infos]:
        """Start new episodes.

        Args:
            seed: The seed of the game's random numbers. Unity accepts a seed only when it starts,
                so this starts a new player.
            options: `{"parameters": {...}}` sets environment parameters before the reset.

        Returns:
            The first observations and the infos, by name, of the agents that have requested a
            decision. Other agents join at their first decision.

        Raises:
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        return self._to_output(self._reset(seed, options))

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, float], dict[str, bool], dict[str, bool], _Infos]:
        """Send the actions, and wait until an agent requests a decision or all have ended.

        Args:
            actions: An action for each agent whose `info["deciding"]` is true, by name. Actions for
                other agents are ignored.

        Returns:
            `(observations, rewards, terminations, truncations, infos)`, each a dict by name. An
            info has the keys of `UnityEnv.step`.

        Raises:
            ValueError: An action is missing or invalid, a name is unknown, or `reset()` must be
                called first. Nothing is sent.
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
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


@shows_options(EnvKeywords)
def parallel_env(build: Build, **options: Unpack[PettingZooKeywords]) -> UnityParallelEnv:
    """Make a `UnityParallelEnv`. PettingZoo's own modules have a function with this name.

    Args:
        build: The path of a Unity build, `"builtin:NAME"` for a built-in scene, or None to wait for
            Play in the Unity Editor.
        **options: The other arguments of `UnityParallelEnv`.

    Returns:
        The new env.
    """
    return UnityParallelEnv(build, **options)

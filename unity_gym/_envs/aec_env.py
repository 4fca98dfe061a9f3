"""The PettingZoo AEC env."""

import copy
from collections import deque
from collections.abc import Iterable
from typing import Any

from pettingzoo import AECEnv
from typing_extensions import Unpack

from unity_gym._envs.base_env import Chooser
from unity_gym._envs.named_env import PettingZooEnv, PettingZooKeywords
from unity_gym._envs.option_help import shows_options
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.collectors.named_collector import AgentState, checked_action
from unity_gym._runner.pool import ResetNeededError


@shows_options(EnvKeywords)
class UnityAECEnv(PettingZooEnv, AECEnv[str, Any, Any], public_in="unity_gym"):  # type: ignore[override]
    """A PettingZoo AEC env, in which the agents that your code controls act one at a time.

    It runs one player. An agent gets a turn only when it requests a decision or its episode ends,
    so this env is exact for every scene. If several agents request a decision together, their
    actions are sent when the last one has chosen. That counts as one parallel step.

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

    _has_new_rewards: bool

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start new episodes, and select the first agent that requests a decision.

        Args:
            seed: The seed of the game's random numbers. Unity accepts a seed only when it starts,
                so this starts a new player.
            options: `{"parameters": {...}}` sets environment parameters before the reset.

        Raises:
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        self._begin_cycle(self._reset(seed, options))

    def step(self, action: Any) -> None:
        """Take the action of the selected agent, and select the next agent.

        Args:
            action: An element of the agent's action space, or None if its episode has ended.

        Raises:
            ValueError: The action is missing or invalid, or `reset()` must be called first.
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        self._pool.check_can_step()
        if not self.agents:
            raise ResetNeededError("Every agent's episode has ended. Call reset() before step().")
        state = self._turns[0]
        if state.has_ended:
            self._remove(state.name)
        else:
            checked_action(state, {state.name: action})
            self._actions[state.name] = copy.deepcopy(action)  # the caller may reuse its array
            if len(self._turns) == 1:
                self._begin_cycle(self._step(self._actions))
                return
            self._cumulative_rewards[state.name] = 0.0
        if self._has_new_rewards:
            self.rewards, self._has_new_rewards = dict.fromkeys(self.rewards, 0.0), False
        self._turns.popleft()
        if self._turns:
            self.agent_selection = self._turns[0].name

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        """Return an iterator that yields the selected agent, until no agent is left.

        Args:
            max_iter: The most that it yields.

        Returns:
            PettingZoo's iterator.

        Raises:
            ValueError: `reset()` has not been called.
        """
        if not hasattr(self, "agent_selection"):
            raise ResetNeededError("Call reset() before agent_iter().")
        return super().agent_iter(max_iter)

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Return what the selected agent sees and has earned.

        Args:
            observe: If false, the observation is None.

        Returns:
            `(observation, reward, terminated, truncated, info)`.

        Raises:
            ValueError: `reset()` has not been called.
        """
        if not hasattr(self, "agent_selection"):
            raise ResetNeededError("Call reset() before last().")
        return super().last(observe)

    def observe(self, agent: str) -> Any:
        """Return an agent's latest observation.

        Args:
            agent: One of `possible_agents`.

        Returns:
            The observation, or None if the agent is not in `agents` now.

        Raises:
            ValueError: No agent has this name.
        """
        self._names.identity_of(agent)
        state = self._states.get(agent) if self.agents else None
        return state and self._observation_of(state)

    def _choose_actions(self, choose: Chooser, only: str | None = None) -> Any:
        self._pool.check_can_step()
        return super()._choose_actions(choose, self.agent_selection).get(self.agent_selection)

    def _begin_cycle(self, states: list[AgentState]) -> None:
        self._states = {state.name: state for state in states}
        # Ended agents come first, as in `_turns`, so that removing one from the list is fast.
        self.agents = sorted(self._states, key=lambda name: not self._states[name].has_ended)
        self.rewards = {state.name: state.reward for state in states}
        # Rewards come only with a turn, so none is left over from an earlier cycle.
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = {state.name: state.terminated for state in states}
        self.truncations = {state.name: state.truncated for state in states}
        self.infos = self._infos(states)
        self._has_new_rewards = True
        self._actions: dict[str, Any] = {}
        self._turns: deque[AgentState] = deque(state for state in states if state.has_ended)
        self._turns.extend(state for state in states if state.deciding)
        self.agent_selection = self._turns[0].name

    def _shown_states(self) -> Iterable[AgentState]:
        return self._states.values()

    def _remove(self, name: str) -> None:
        self.agents.remove(name)
        del self._states[name], self.infos[name]
        del self.rewards[name], self._cumulative_rewards[name]
        del self.terminations[name], self.truncations[name]


@shows_options(EnvKeywords)
def env(build: Build, **options: Unpack[PettingZooKeywords]) -> UnityAECEnv:
    """Make a `UnityAECEnv`. PettingZoo's own modules have a function with this name.

    Args:
        build: The path of a Unity build, `"builtin:NAME"` for a built-in scene, or None to wait for
            Play in the Unity Editor.
        **options: The other arguments of `UnityAECEnv`.

    Returns:
        The new env.
    """
    return UnityAECEnv(build, **options)

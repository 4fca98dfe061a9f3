"""The PettingZoo AEC env."""

import copy
from collections import deque
from collections.abc import Iterable
from typing import Any

from pettingzoo import AECEnv
from typing_extensions import Unpack

from unity_gym._envs.base import Chooser
from unity_gym._envs.pettingzoo_base import PettingZooBase, PettingZooKeywords
from unity_gym._options import Build
from unity_gym._runner.named import AgentState, checked_action
from unity_gym._runner.pool import ResetNeededError


class UnityAECEnv(PettingZooBase, AECEnv[str, Any, Any], public=True):  # type: ignore[override]
    """Every controlled agent of one player, one at a time, as a PettingZoo AEC env.

    Only agents that asked or ended get a turn, so it is exact for every scene. The actions of
    those that asked together are sent when the last of them has chosen. It takes the arguments of
    `UnityParallelEnv`, and `max_cycles` counts that env's steps.
    """

    _has_new_rewards: bool

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Begin an episode, and select the first agent that asks.

        A `seed` relaunches the player, since Unity takes one only as it starts.
        `options={"parameters": ...}` sets environment parameters first.
        """
        self._begin_cycle(self._reset(seed, options))

    def step(self, action: Any) -> None:
        """Take the selected agent's action, which is None if it has ended, and select the next."""
        self._pool.check_can_step()
        if not self.agents:
            raise ResetNeededError("Every agent has ended. Call reset() before step().")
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

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Return the selected agent's observation, reward, termination, truncation and info."""
        if not hasattr(self, "agent_selection"):
            raise ResetNeededError("Call reset() before last().")
        return super().last(observe)

    def observe(self, agent: str) -> Any:
        """Return the agent's latest observation, or None if it is not one of `agents`."""
        self._names.identity_of(agent)
        state = self._states.get(agent) if self.agents else None
        return state and self._observation_of(state)

    def choose_actions(self, choose: Chooser) -> Any:
        """For unity_gym's own extras: return the argument of the next step, as `choose` decides."""
        self._pool.check_can_step()
        return self._choose_by_name(choose, self.agent_selection).get(self.agent_selection)

    def _begin_cycle(self, states: list[AgentState]) -> None:
        self._states = {state.name: state for state in states}
        # The ended come first here too, so that each is removed from the front of the list.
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


def env(build: Build, **options: Unpack[PettingZooKeywords]) -> UnityAECEnv:
    """Return a `UnityAECEnv`, under the name that PettingZoo's own modules use."""
    return UnityAECEnv(build, **options)

"""The PettingZoo AEC env."""

import copy
from collections import deque
from typing import Any

from pettingzoo import AECEnv

from unity_gym._envs.zoo import ZooEnv
from unity_gym._options import Build
from unity_gym._runner import Member, ResetNeededError, checked_action


class UnityAECEnv(ZooEnv, AECEnv[str, Any, Any], public=True):
    """Every exposed agent of one player, one at a time, as a PettingZoo AEC env.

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
        if not self.agents or not self._fleet.is_intact:
            self._fleet.check_can_step()
            raise ResetNeededError("Every agent has ended. Call reset() before step().")
        member = self._turns[0]
        if member.has_ended:
            self._remove(member.name)
        else:
            checked_action(member, {member.name: action})
            self._actions[member.name] = copy.deepcopy(action)  # the caller may reuse its array
            if len(self._turns) == 1:
                self._begin_cycle(self._runner.step(self._actions))
                return
            self._cumulative_rewards[member.name] = 0.0
        if self._has_new_rewards:
            self.rewards, self._has_new_rewards = dict.fromkeys(self.rewards, 0.0), False
        self._turns.popleft()
        if self._turns:
            self.agent_selection = self._turns[0].name

    def observe(self, agent: str) -> Any:
        """Return the agent's latest observation, or None if it is not one of `agents`."""
        self._names.identity_of(agent)
        member = self._members.get(agent) if self.agents else None
        return member and member.format.observations.single(member.observation)

    def _begin_cycle(self, members: list[Member]) -> None:
        self._film(members)
        self._members = {member.name: member for member in members}
        # The ended come first here too, so that each is removed from the front of the list.
        self.agents = sorted(self._members, key=lambda name: not self._members[name].has_ended)
        self.rewards = {member.name: member.reward for member in members}
        # Rewards come only with a turn, so none is left over from an earlier cycle.
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = {member.name: member.terminated for member in members}
        self.truncations = {member.name: member.truncated for member in members}
        self.infos = {member.name: self._info(member) for member in members}
        self._has_new_rewards = True
        self._actions: dict[str, Any] = {}
        self._turns: deque[Member] = deque(member for member in members if member.has_ended)
        self._turns.extend(member for member in members if member.deciding)
        self.agent_selection = self._turns[0].name

    def _remove(self, name: str) -> None:
        self.agents.remove(name)
        del self._members[name], self.infos[name]
        del self.rewards[name], self._cumulative_rewards[name]
        del self.terminations[name], self.truncations[name]


def env(build: Build, **options: Any) -> UnityAECEnv:
    """Return a `UnityAECEnv`, under the name that PettingZoo's own modules use."""
    return UnityAECEnv(build, **options)

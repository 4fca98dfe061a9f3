"""The wrappers of `mlagents-envs` 1.1: for old Gym, and for the API of PettingZoo 1.15.

An agent is called `"Behavior?team=0?agent_id=3"`, and plays one episode after another.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from unity_gym.compat._named_agents import NamedAgents, Turn
from unity_gym.compat.gym_unity import ActionFlattener, UnityGymException, UnityToGymWrapper

__all__ = [
    "ActionFlattener",
    "UnityAECEnv",
    "UnityGymException",
    "UnityParallelEnv",
    "UnityPettingzooBaseEnv",
    "UnityToGymWrapper",
]


class UnityPettingzooBaseEnv(NamedAgents):
    """`agents`, `rewards`, `dones` and `infos` hold the agents that report something now."""

    _spaces = UnityToGymWrapper._spaces

    @property
    def num_agents(self) -> int:
        """The length of `agents`."""
        return len(self.agents)

    @property
    def unwrapped(self) -> Any:
        """This wrapper."""
        return self

    def _restart(self) -> None:
        super()._restart()
        self._show()

    def _show(self) -> None:
        """An agent whose episode has ended begins its next one in a step of its own."""
        self._advance()
        self._shown: dict[str, Turn] = {}
        for _ in range(len(self._turns)):
            if (turn := self._turns.popleft()).agent in self._shown:
                self._turns.append(turn)
            else:
                self._shown[turn.agent] = turn
        self.agents = list(self._shown)
        self.rewards = {agent: turn.reward for agent, turn in self._shown.items()}
        self.dones = {agent: turn.is_end for agent, turn in self._shown.items()}
        self.infos = {agent: turn.info for agent, turn in self._shown.items()}

    def _observation(self, agent: str) -> Any:
        turn = self._shown[agent]
        if turn.forbidden:
            return {"observation": turn.sensors, "action_mask": turn.forbidden}
        return turn.sensors[0] if len(turn.sensors) == 1 else turn.sensors


class UnityParallelEnv(UnityPettingzooBaseEnv):
    """All of `agents` act at once. With discrete actions, a decision's observation is a dict."""

    def reset(self) -> dict[str, Any]:
        """Reset the scene, and return the first observations."""
        self._restart()
        return {agent: self._observation(agent) for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Return the observations, rewards, dones and infos. One that is done needs no action."""
        for agent, action in actions.items():
            if not self.dones.get(agent, True):
                self._act(agent, action)
        self._show()
        return {x: self._observation(x) for x in self.agents}, self.rewards, self.dones, self.infos


class UnityAECEnv(UnityPettingzooBaseEnv):
    """The same agents act one after another."""

    @property
    def agent_selection(self) -> str:
        """The agent whose turn it is."""
        return self.agents[self._index]

    def reset(self) -> None:
        """Reset the scene."""
        self._restart()

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        """Yield `agent_selection` so many times."""
        return (self.agent_selection for _ in range(max_iter))

    def observe(self, agent: str) -> tuple[Any, float, bool, dict[str, Any]]:
        """Return the agent's observation, its reward since its last turn, `done`, and its info."""
        return self._observation(agent), self.rewards[agent], self.dones[agent], self.infos[agent]

    def last(self, observe: bool = True) -> tuple[Any, float, bool, dict[str, Any]]:
        """Return the same for `agent_selection`."""
        observation, *rest = self.observe(self.agent_selection)
        return observation if observe else None, *rest  # type: ignore[return-value]

    def step(self, action: Any) -> None:
        """Take the action of `agent_selection`, or None if it is done."""
        if not self.dones[self.agent_selection]:
            self._act(self.agent_selection, action)
        self._index += 1
        if self._index == len(self.agents):
            self._show()

    def _show(self) -> None:
        super()._show()
        self._index = 0

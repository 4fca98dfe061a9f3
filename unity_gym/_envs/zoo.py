"""What the two PettingZoo envs share."""

from typing import Any, Literal

import numpy as np
from gymnasium import Space

from unity_gym._envs.base import BaseEnv
from unity_gym._envs.infos import agent_info
from unity_gym._envs.viewfinder import Viewfinder
from unity_gym._options import Build, Options
from unity_gym._runner import AgentIdentity, CycleRunner, Member, checked_limit
from unity_gym._spaces import camera_of


class ZooEnv(BaseEnv):
    """Names, spaces, limits and rendering."""

    def __init__(
        self,
        build: Build,
        *,
        respawn: Literal["wait", "join"] = "wait",
        max_cycles: int | None = None,
        max_silent_ticks: int | None = None,
        **options: Any,
    ) -> None:
        parsed = Options(build, options, own=("respawn", "max_cycles", "max_silent_ticks"))
        self._runner = CycleRunner(parsed, respawn, max_cycles, max_silent_ticks)
        self._fleet, self._names = self._runner.fleet, self._runner.names
        self.possible_agents = self._names.in_order
        self.agents: list[str] = []
        self.np_random = np.random.default_rng()  # for wrappers, as in a Gymnasium env
        self.render_mode = parsed.player.render_mode
        members = self._runner.roster.members
        filmed = next(filter(_has_camera, members), members[0])
        self._viewfinder = Viewfinder(filmed.format.behavior.sensors, self.render_mode)
        self.metadata = {"name": "unity_v0", **self._viewfinder.metadata()}

    @property
    def max_cycles(self) -> int | None:
        """The number of parallel steps after which every agent is truncated. It can be set."""
        return self._runner.max_cycles

    @max_cycles.setter
    def max_cycles(self, cycles: int | None) -> None:
        self._runner.max_cycles = checked_limit("max_cycles", cycles)

    def observation_space(self, agent: str) -> Space[Any]:
        """Return the one object that all agents of this agent's behavior share."""
        return self._names.format_of(agent).observations.space

    def action_space(self, agent: str) -> Space[Any]:
        """Return the one object that all agents of this agent's behavior share."""
        return self._names.format_of(agent).actions.space

    def describe(self, agent: str) -> AgentIdentity:
        """Return the behavior, team, group and slot of one of `possible_agents`."""
        return self._names.identity_of(agent)

    def render(self) -> Any:
        """Return a camera's latest frame with `render_mode="rgb_array"`, and otherwise None.

        It is that of the first agent with a camera that reported in the latest step.
        """
        return self._viewfinder.render()

    def _reset(self, seed: int | None, options: dict[str, Any] | None) -> list[Member]:
        members = self._runner.reset(seed, options)
        if seed is not None:
            self.np_random = np.random.default_rng(int(seed))
        return members

    def _film(self, members: list[Member]) -> None:
        if self.render_mode == "rgb_array":
            for member in members:
                if (member.deciding or member.has_ended) and _has_camera(member):
                    self._viewfinder = Viewfinder(member.format.behavior.sensors, self.render_mode)
                    self._viewfinder.show(member.observation)
                    return

    def _info(self, member: Member) -> dict[str, Any]:
        actions, mask_format = member.format.actions, self._fleet.options.env.mask_format
        return agent_info(
            actions,
            mask_format,
            member.mask,
            member.group_reward,
            member.deciding,
            bool(self._fleet.restarted),
        )


def _has_camera(member: Member) -> bool:
    return camera_of(member.format.behavior.sensors) is not None

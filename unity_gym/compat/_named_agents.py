"""What Unity's PettingZoo wrappers have in common: named agents over the low-level API."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from unity_gym.compat._wrapper_actions import action_space_of, as_row
from unity_gym.compat.mlagents_envs.base_env import BaseEnv


class Turn(NamedTuple):
    """An agent's decision request, or the end of its episode."""

    agent: str
    sensors: list[Any]
    forbidden: list[Any] | None  # by branch
    reward: float
    is_end: bool
    info: dict[str, Any]


class NamedAgents:
    """Shows each of Unity's reports once, with an episode's end before the next one's start.

    Args:
        env: The `UnityEnvironment` to wrap. Closing the wrapper closes it too.
        seed: The seed for the action spaces.
        metadata: Becomes the attribute.
    """

    _spaces: Any = spaces
    metadata: dict[str, Any] = {"render_modes": [], "name": "unity"}  # noqa: RUF012

    def __init__(
        self, env: BaseEnv, seed: int | None = None, metadata: dict[str, Any] | None = None
    ) -> None:
        self._env, self._seed = env, seed
        self.metadata = metadata or self.metadata
        self.agents: list[str] = []
        self.possible_agents: list[str] = []
        self.observation_spaces: dict[str, Any] = {}
        self.action_spaces: dict[str, Any] = {}
        self._places: dict[str, tuple[str, int]] = {}  # each one's behavior and id
        self._turns = deque[Turn]()  # that have not been shown
        channels = getattr(env, "side_channels", ())
        self.side_channel = {type(channel).__name__: channel for channel in channels}
        self._restart()

    def observation_space(self, agent: str) -> Any:
        """Return a `Box`, or a `Tuple` of them for several sensors."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        """Return a `Box`, a `Discrete` or a `MultiDiscrete`. For both kinds, it is a `Tuple`."""
        return self.action_spaces[agent]

    def seed(self, seed: int | None = None) -> None:
        """Seed the action spaces. The game takes its seed from `UnityEnvironment`."""
        self._seed = seed
        for number, space in enumerate(self.action_spaces.values()):
            space.seed(None if seed is None else seed + number)

    def render(self, mode: str = "rgb_array") -> None:
        """Do nothing. The game's own window shows it."""

    def close(self) -> None:
        """End the player."""
        self._env.close()

    def _restart(self) -> None:
        self._env.reset()
        self._turns.clear()
        self._carried: dict[str, float] = {}  # a reset returns no reward, so the next step does
        self._read()
        while all(turn.is_end for turn in self._turns):  # of episodes that nobody has seen
            self._turns.clear()
            self._advance()
        first = [turn for turn in self._turns if not turn.is_end]
        self._turns = deque(turn._replace(reward=0.0) for turn in first)
        self._carried = {turn.agent: turn.reward for turn in first}

    def _advance(self) -> None:
        """Step the game if every turn has been shown."""
        while not self._turns:
            self._env.step()
            self._read()

    def _act(self, agent: str, action: Any) -> None:
        behavior, number = self._places[agent]
        spec = self._env.behavior_specs[behavior].action_spec
        self._env.set_action_for_agent(behavior, number, as_row(spec, action))

    def _read(self) -> None:
        reports = {behavior: self._env.get_steps(behavior) for behavior in self._env.behavior_specs}
        for is_end in (True, False):
            for behavior, both in reports.items():
                steps: Any = both[is_end]
                for row, number in enumerate(steps.agent_id.tolist()):
                    info = {"behavior_name": behavior, "group_id": steps.group_id[row]}
                    info["group_reward"] = steps.group_reward[row]
                    if is_end:
                        info["interrupted"] = bool(steps.interrupted[row])
                    masks = None if is_end else steps.action_mask
                    agent = self._named(behavior, number)
                    reward = float(steps.reward[row]) + self._carried.pop(agent, 0)
                    self._turns.append(
                        Turn(
                            agent,
                            [sensor[row] for sensor in steps.obs],
                            masks and [branch[row] for branch in masks],
                            *(reward, is_end, info),
                        )
                    )

    def _named(self, behavior: str, number: int) -> str:
        agent = f"{behavior}?agent_id={number}"
        if agent not in self._places:
            spec, kinds = self._env.behavior_specs[behavior], self._spaces
            boxes = [
                kinds.Box(-np.inf, np.inf, x.shape, np.float32) for x in spec.observation_specs
            ]
            self.observation_spaces[agent] = boxes[0] if len(boxes) == 1 else kinds.Tuple(boxes)
            self.action_spaces[agent] = space = action_space_of(spec.action_spec, kinds)
            space.seed(None if self._seed is None else self._seed + len(self._places))
            self._places[agent] = behavior, number
            self.possible_agents.append(agent)
        return agent

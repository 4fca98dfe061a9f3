"""The Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.base import BaseEnv
from unity_gym._envs.infos import agent_info
from unity_gym._envs.viewfinder import RENDER_FPS, Viewfinder
from unity_gym._options import Build, Options
from unity_gym._runner import SingleRunner, Step
from unity_gym._ticks import Observations


class UnityEnv(BaseEnv, gymnasium.Env[Any, Any], public=True):
    """A scene with one exposed agent, as a Gymnasium env.

    `build` is a path, `"builtin:NAME"`, or None to wait for the Editor. The constructor starts the
    player, because the spaces come from it. `docs/options.md` lists the options.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, build: Build, **options: Any) -> None:
        parsed = Options(build, options)
        self._runner = SingleRunner(parsed)
        self._fleet, self._format = self._runner.fleet, self._runner.format
        self._mask_format = parsed.env.mask_format
        self._mask = self._format.actions.open_mask
        self.observation_space = self._format.observations.space
        self.action_space = self._format.actions.space
        self.render_mode = parsed.player.render_mode
        self._viewfinder = Viewfinder(self._format.behavior.sensors, self.render_mode)
        self.metadata = self._viewfinder.metadata()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Return an episode's first observation, and its info.

        A `seed` relaunches the player, since Unity takes one only as it starts.
        `options={"parameters": ...}` sets environment parameters first.
        """
        step = self._runner.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self._asking(step)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Send the action, and return what follows at the agent's next decision or ending."""
        outcome = self._runner.step(action)
        if isinstance(outcome, Step):
            observation, info = self._asking(outcome)
            return observation, outcome.rewards.item(), False, False, info
        self._mask = self._format.actions.open_mask
        observation, info = self._shown(outcome.observation, outcome.group_reward, deciding=False)
        return observation, outcome.reward, not outcome.truncated, outcome.truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return one flat array, true where a choice is allowed, as MaskablePPO takes it."""
        return self._mask.copy()

    def render(self) -> Any:
        """Return the camera's latest frame with `render_mode="rgb_array"`, and otherwise None."""
        return self._viewfinder.render()

    def _asking(self, step: Step) -> tuple[Any, dict[str, Any]]:
        self._mask = self._format.actions.flat_masks(step.masks)[0]
        observation = tuple(sensor[0] for sensor in step.observations)
        return self._shown(observation, step.group_rewards.item(), deciding=True)

    def _shown(
        self, observation: Observations, group_reward: float, deciding: bool
    ) -> tuple[Any, dict[str, Any]]:
        self._viewfinder.show(observation)
        restarted = bool(self._fleet.restarted)
        info = agent_info(
            self._format.actions, self._mask_format, self._mask, group_reward, deciding, restarted
        )
        return self._format.observations.single(observation), info

"""The Gymnasium env."""

from functools import partial
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from unity_gym._envs.base_env import AgentInfo, BaseEnv, Chooser, row_of, step_info
from unity_gym._envs.option_help import shows_options
from unity_gym._envs.player_owner import check_options
from unity_gym._envs.rendering import RENDER_FPS
from unity_gym._envs.rows import AgentRows
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.collectors.row_step import Step
from unity_gym._runner.collectors.single_collector import SingleCollector
from unity_gym._runner.pool import ResetNeededError
from unity_gym._spaces.masked import TIANSHOU_KEYS, MaskedObservations


@shows_options(EnvKeywords)
class UnityEnv(BaseEnv, gymnasium.Env[Any, Any], public_in="unity_gym"):
    """A Gymnasium env for a scene in which your code controls one agent.

    The constructor starts the player, because the spaces come from the game. Call `close()` when
    you are done, or use the env in a `with` block.

        with UnityEnv("builtin:balance") as env:
            observation, info = env.reset()
            observation, reward, terminated, truncated, info = env.step(env.action_space.sample())

    Args:
        build: The path of a Unity build, `"builtin:NAME"` for a built-in scene, or None to wait for
            Play in the Unity Editor.
        **options: The options that all envs share. See `docs/reference/options.md`.

    Raises:
        LaunchError: The build could not be found or started.
        SceneError: The scene has several agents to control. Use `UnityVectorEnv` for it.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": RENDER_FPS}  # noqa: RUF012
    _can_mask_observations = True

    def __init__(self, build: Build, **options: Unpack[EnvKeywords]) -> None:
        check_options(UnityEnv.__init__, options, EnvKeywords)
        self._make_pool(build, options)
        pool = self._pool
        if (pool.options.env.expected_agents or 1) > 1:
            raise ValueError(
                "UnityEnv has one agent, so expected_agents cannot be above 1. Use UnityVectorEnv "
                "for more agents."
            )
        self._rows = AgentRows(pool, partial(SingleCollector, build=pool.source.build))
        self._spaces = self._rows.spaces
        self._has_ended = False
        self._masked = MaskedObservations(self._spaces, pool.options.env, TIANSHOU_KEYS)
        self.observation_space = self._masked.space
        self.action_space = self._spaces.actions.space
        self.render_mode = pool.options.player.render_mode
        self.metadata = self._rows.frames.metadata()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start a new episode.

        Args:
            seed: The seed of the game's random numbers. Unity accepts a seed only when it starts,
                so this starts a new player.
            options: `{"parameters": {...}}` sets environment parameters before the reset.

        Returns:
            The episode's first observation, and an info dict like that of `step`.

        Raises:
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        self._pool.reset(seed, options)
        step = self._rows.receive()
        super().reset(seed=None if seed is None else int(seed))
        return self._to_output(step)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Send an action, and wait until the agent requests a decision or its episode ends.

        Args:
            action: An element of `action_space`.

        Returns:
            `(observation, reward, terminated, truncated, info)`. The info has `"group_reward"` (the
            part of the reward that the agent's group earned), `"deciding"` (false once the episode
            has ended) and `"restarted"` (true if the player was replaced). With discrete actions,
            it also has `"action_mask"`.

        Raises:
            ValueError: The action is invalid, or `reset()` must be called first. Nothing is sent.
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        self._pool.check_can_step()
        if self._has_ended:
            raise ResetNeededError("The episode has ended. Call reset() before step().")
        self._rows.send(self._spaces.actions.from_single(action))
        self._has_ended = True  # so that a step that is interrupted needs a reset
        step = self._rows.receive()
        observation, info = self._to_output(step)
        truncated = bool(step.ends) and step.ends[0].truncated
        return observation, step.rewards.item(), self._has_ended and not truncated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the current action mask, in the form that MaskablePPO takes.

        Returns:
            One flat array, which is true where a discrete choice is allowed.
        """
        return np.array(self._rows.masks[0])

    def render(self) -> Any:
        """Return the latest image of the agent's camera sensor.

        Returns:
            An RGB array with `render_mode="rgb_array"`, and otherwise None.

        Raises:
            SceneError: The mode is `"rgb_array"`, but the agent has no camera sensor.
        """
        return self._rows.frames.render()

    def _agent_info(self, agent: Any = 0) -> AgentInfo:
        return self._rows.agent_info(agent)

    def _choose_actions(self, choose: Chooser) -> Any:
        return row_of(self._rows.choose_actions(choose), 0)

    def _to_output(self, step: Step) -> tuple[Any, dict[str, Any]]:
        self._has_ended = bool(step.ends)
        observation = tuple([sensor[0] for sensor in step.observations])
        self._rows.frames.show(observation)
        mask = self._rows.masks[0]
        info = step_info(
            self._spaces.actions,
            self._pool.options.env.mask_format,
            mask,
            step.group_rewards.item(),
            not self._has_ended,
            *self._pool.restarted(),
        )
        return self._masked.join(self._spaces.observations.single(observation), mask), info

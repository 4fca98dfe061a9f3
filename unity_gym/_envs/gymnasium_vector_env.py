"""What the Gymnasium vector envs share, whether their rows are agents or groups."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from unity_gym._envs.base_env import BaseEnv
from unity_gym._envs.rendering import RENDER_FPS
from unity_gym._envs.rows import Rows
from unity_gym._runner.collectors.group_step import GroupEnd
from unity_gym._runner.episodes import EpisodeEnd
from unity_gym._spaces import batched_space

StepResult = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


class GymnasiumVectorEnv(BaseEnv, VectorEnv[Any, Any, Any]):
    """Spaces, resets, infos, rendering and closing, as Gymnasium's vector API defines them."""

    num_envs: int
    single_observation_space: Space[Any]
    single_action_space: Space[Any]
    observation_space: Space[Any]
    action_space: Space[Any]
    autoreset_mode: AutoresetMode
    render_mode: str | None
    metadata = {  # noqa: RUF012
        "render_modes": ["human", "rgb_array"],
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.SAME_STEP,
    }
    _rows: Rows[Any]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start a new episode in every row.

        Args:
            seed: The seed of the game's random numbers. Unity accepts a seed only when it starts,
                so this starts new players.
            options: `{"parameters": {...}}` sets environment parameters before the reset.

        Returns:
            The first observations, and an info dict like that of `step`.

        Raises:
            ValueError: `options["reset_mask"]` selects only some rows, which Unity cannot do.
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        if isinstance(options, Mapping) and not np.all(options.get("reset_mask", True)):
            raise ValueError("Unity resets whole scenes, so reset_mask cannot choose rows.")
        self._pool.reset(seed, options)
        output = self._first_output()
        super().reset(seed=None if seed is None else int(seed))
        return output

    def render(self) -> Any:
        """Return the latest image of each row's camera sensor.

        Returns:
            A tuple of RGB arrays with `render_mode="rgb_array"`, and otherwise None.

        Raises:
            SceneError: The mode is `"rgb_array"`, but the agents have no camera sensor.
        """
        frames = self._rows.frames.render()
        return None if frames is None else tuple(frames)

    def close(self, **kwargs: Any) -> None:
        """Stop the players. Calling it again does nothing.

        Args:
            **kwargs: Ignored. Gymnasium's wrappers may pass some.
        """
        super().close()
        self.closed = True

    def __del__(self) -> None:
        """Do nothing: players have finalizers, and Gymnasium 1.2 would close a half-made env."""

    @abstractmethod
    def _first_output(self) -> tuple[Any, dict[str, Any]]:
        """Wait for the reset that is under way, and return its observations and info."""

    def _end_flags(
        self, ends: Mapping[int, EpisodeEnd | GroupEnd]
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return which rows terminated, and which were truncated."""
        terminated, truncated = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
        for row, end in ends.items():
            (truncated if end.truncated else terminated)[row] = True
        return terminated, truncated

    def _info(
        self, masks: NDArray[np.bool_], present: NDArray[np.bool_], **arrays: NDArray[Any]
    ) -> dict[str, Any]:
        """Return an info with `arrays`. Under `_key`, Gymnasium wants the rows that have `key`."""
        arrays["restarted"] = self._rows.restarted()
        if self._rows.spaces.actions.spec.branches:
            arrays["action_mask"] = masks.astype(np.int8)
        for key in list(arrays):
            arrays[f"_{key}"] = present.copy()
        return arrays

    def _finals(
        self, observations: Mapping[int, Any], info: dict[str, Any], ended: NDArray[np.bool_]
    ) -> dict[str, Any]:
        """Return the part of an info that has the final observations, given by row."""
        finals = np.empty(self.num_envs, object)  # all None
        for row, observation in observations.items():
            finals[row] = observation
        return {
            "final_obs": finals,
            "_final_obs": ended.copy(),
            "final_info": info,
            "_final_info": ended,
        }

    def _set_up(self, observations: Space[Any], actions: Space[Any], mode: AutoresetMode) -> None:
        """Set Gymnasium's attributes, from the spaces of one row."""
        self.num_envs = self._rows.count
        self._every_row = np.ones(self.num_envs, np.bool_)
        self.single_observation_space, self.single_action_space = observations, actions
        self.observation_space = batched_space(observations, self.num_envs)
        self.action_space = batched_space(actions, self.num_envs)
        self.autoreset_mode = mode  # where Gymnasium's own vector envs keep it, and TorchRL looks
        self.render_mode = self._pool.options.player.render_mode
        self.metadata = {**self._rows.frames.metadata(), "autoreset_mode": mode}

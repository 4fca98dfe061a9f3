"""What the Gymnasium vector envs share, whether their rows are agents or groups."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from unity_gym._envs.base_env import BaseEnv
from unity_gym._envs.rendering import RENDER_FPS, FrameRecorder
from unity_gym._runner.collectors.group_step import GroupEnd
from unity_gym._runner.episodes import EpisodeEnd

StepResult = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


class VectorBase(BaseEnv, VectorEnv[Any, Any, Any]):
    """Resets, rendering and closing, as Gymnasium defines them."""

    autoreset_mode: AutoresetMode
    render_mode: str | None
    metadata = {  # noqa: RUF012
        "render_modes": ["human", "rgb_array"],
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.SAME_STEP,
    }
    _frames: FrameRecorder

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
        frames = self._frames.render()
        return None if frames is None else tuple(frames)

    def close(self, **kwargs: Any) -> None:
        """Stop the players. Calling it again does nothing.

        Args:
            **kwargs: Ignored. Gymnasium's wrappers may pass some.
        """
        super().close()
        self.closed = True

    def __del__(self) -> None:
        """Leave it to the players' own finalizers. Gymnasium 1.2 would close a half-made env."""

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

    def _set_metadata(self, mode: AutoresetMode) -> None:
        self.autoreset_mode = mode  # where Gymnasium's own vector envs keep it, and TorchRL looks
        self.render_mode = self._pool.options.player.render_mode
        self.metadata = {**self._frames.metadata(), "autoreset_mode": mode}

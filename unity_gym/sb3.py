"""The Stable-Baselines3 VecEnv. It needs the `sb3` extra."""

import time
from collections.abc import Sequence
from typing import Any, Literal

import gymnasium
import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.base import BaseEnv
from unity_gym._envs.infos import agent_info
from unity_gym._envs.viewfinder import Viewfinder
from unity_gym._options import Build, Options
from unity_gym._runner import Step, VectorRunner

try:
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"unity_gym.sb3 needs the sb3 extra ({error}): pip install stable-baselines3 sb3-contrib"
    ) from error

__all__ = ["UnityVecEnv"]


class UnityVecEnv(BaseEnv, VecEnv):
    """Every exposed agent of `num_processes` players, as the rows of a Stable-Baselines3 VecEnv.

    It takes the arguments of `UnityVectorEnv`, but for `autoreset_mode`, and bends its spaces to
    what Stable-Baselines3 can learn: `flatten_observations` defaults to true where there are no
    images, rank-3 sensors under 36×36 are floats, and hybrid actions are one Box, of the
    continuous ones and then a score for each choice. It reports episodes as `Monitor` does.
    """

    def __init__(
        self,
        build: Build,
        num_processes: int = 1,
        *,
        idle: Literal["error", "repeat"] = "error",
        **options: Any,
    ) -> None:
        parsed = Options(build, options, own=("num_processes", "idle"))
        self._runner = VectorRunner(parsed, num_processes, idle=idle, for_sb3=True)
        self._fleet, self._format = self._runner.fleet, self._runner.format
        self.render_mode = parsed.player.render_mode
        self._viewfinder = Viewfinder(self._format.behavior.sensors, self.render_mode)
        super().__init__(
            self._runner.size, self._format.observations.space, self._format.actions.space
        )
        self.metadata = self._viewfinder.metadata()
        self._masks = np.tile(self._format.actions.open_mask, (self.num_envs, 1))
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._began = time.time()

    def reset(self) -> Any:
        """Return a first observation for every row. A seed from `seed()` relaunches the players."""
        seed, options = self._seeds[0], self._options[0]
        self._reset_seeds()
        self._reset_options()
        observations, self.reset_infos = self._shown(self._runner.reset(seed, options))
        self._returns[:] = self._lengths[:] = 0
        return observations

    def step_async(self, actions: Any) -> None:
        """Send an action for each row, and return at once."""
        self._runner.send(actions)

    def step_wait(self) -> tuple[Any, NDArray[Any], NDArray[Any], list[dict[str, Any]]]:
        """Return observations, rewards, dones and infos, once every row has asked again."""
        step = self._runner.receive()
        observations, infos = self._shown(step)
        self._returns += step.rewards
        self._lengths += step.deciding  # an idle row's repeats are no steps of its episode
        dones = np.zeros(self.num_envs, np.bool_)
        for info in infos:
            info["TimeLimit.truncated"] = False
        for row, ending in step.endings.items():
            dones[row] = True
            self.reset_infos[row] = self._info(self._masks[row], 0.0, True, infos[row]["restarted"])
            infos[row]["TimeLimit.truncated"] = ending.truncated
            infos[row]["terminal_observation"] = self._format.observations.single(
                ending.observation
            )
            infos[row]["episode"] = self._finish_episode(row)
        return observations, step.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """Return a flat row for each agent, true where a choice is allowed."""
        return self._masks.copy()

    def get_images(self) -> Sequence[NDArray[np.uint8] | None]:
        """Return each row's camera frame with `render_mode="rgb_array"`."""
        frames = self._viewfinder.render()
        return [None] * self.num_envs if frames is None else list(frames)

    def render(self, mode: str | None = None) -> NDArray[Any] | None:
        """Return the rows' frames as one picture. With `"human"` the player has its own window."""
        return None if self.render_mode == "human" else super().render(mode)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return this env's attribute once for each index: rows are not envs of their own."""
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set an attribute of this env, whatever the indices."""
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call a method of this env once, and return its result for each index.

        For `"action_masks"` that is the index's own row.
        """
        result = getattr(self, method_name)(*args, **kwargs)
        by_row = method_name == "action_masks"
        return [result[row] if by_row else result for row in self._get_indices(indices)]

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        """Say yes for `Monitor`, whose reports this env makes, and no for the rest."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _shown(self, step: Step) -> tuple[Any, list[dict[str, Any]]]:
        self._viewfinder.show(step.observations)
        self._masks = self._format.actions.flat_masks(step.masks)
        columns = step.group_rewards, step.deciding, self._runner.restarted()
        infos = list(map(self._info, self._masks, *(column.tolist() for column in columns)))
        return self._format.observations.batch(step.observations, self.num_envs), infos

    def _info(
        self, mask: NDArray[np.bool_], group_reward: float, deciding: bool, restarted: bool
    ) -> dict[str, Any]:
        mask_format = self._fleet.options.env.mask_format
        return agent_info(
            self._format.actions, mask_format, mask, group_reward, deciding, restarted
        )

    def _finish_episode(self, row: int) -> dict[str, float]:
        report = {
            "r": round(float(self._returns[row]), 6),
            "l": int(self._lengths[row]),
            "t": round(time.time() - self._began, 6),
        }
        self._returns[row] = self._lengths[row] = 0
        return report

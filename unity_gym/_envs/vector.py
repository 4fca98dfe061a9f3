"""The Gymnasium vector env."""

from typing import Any, Literal

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from unity_gym._envs.base import BaseEnv
from unity_gym._envs.viewfinder import RENDER_FPS, Viewfinder
from unity_gym._options import Build, Options, check_choice
from unity_gym._runner import Step, VectorRunner

_Stepped = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


class UnityVectorEnv(BaseEnv, VectorEnv[Any, Any, Any], public=True):
    """Every exposed agent of `num_processes` players, as the rows of a Gymnasium vector env.

    `build` is a path, `"builtin:NAME"`, or None to wait for the Editor. The constructor starts the
    players and counts their agents. `docs/options.md` lists the options.

    Args:
        autoreset_mode: With SAME_STEP, an ending step returns the next episode's first observation,
            and `info["final_obs"]` has the last. NEXT_STEP, which Gymnasium's observation wrappers
            need, spends an episode's first decision on a no-op if other rows of its player go on.
        idle: What to do if only some agents ask: raise a `SceneError`, or `"repeat"` the others'
            last observation, with reward 0 and `info["deciding"]` false.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["human", "rgb_array"],
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.SAME_STEP,
    }

    def __init__(
        self,
        build: Build,
        num_processes: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        idle: Literal["error", "repeat"] = "error",
        **options: Any,
    ) -> None:
        parsed = Options(build, options, own=("num_processes", "autoreset_mode", "idle"))
        mode = AutoresetMode(autoreset_mode)
        check_choice("autoreset_mode", mode, AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP)
        self.autoreset_mode = mode  # where Gymnasium's own vector envs keep it, and TorchRL looks
        self._next_step = mode is AutoresetMode.NEXT_STEP
        self._runner = VectorRunner(parsed, num_processes, idle=idle, next_step=self._next_step)
        self._fleet, self._format = self._runner.fleet, self._runner.format
        self.num_envs = self._runner.size
        self.single_observation_space = self._format.observations.space
        self.single_action_space = self._format.actions.space
        self.observation_space = self._format.observations.batched_space(self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.render_mode = parsed.player.render_mode
        self._viewfinder = Viewfinder(self._format.behavior.sensors, self.render_mode)
        self.metadata = {**self._viewfinder.metadata(), "autoreset_mode": mode}
        self._masks = np.tile(self._format.actions.open_mask, (self.num_envs, 1))
        self._every_row = np.ones(self.num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Return a first observation for every row, and the info.

        A `seed` relaunches the players, since Unity takes one only as it starts.
        `options={"parameters": ...}` sets environment parameters first.
        """
        if not np.all((options or {}).get("reset_mask", True)):
            raise ValueError("Unity resets whole scenes, so reset_mask cannot choose rows.")
        step = self._runner.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self._shown(step)

    def step(self, actions: Any) -> _Stepped:
        """Send an action for each row, and return once every row has asked again."""
        self._runner.send(actions)
        return self.step_wait()

    def step_async(self, actions: Any) -> None:
        """Send the actions and return at once, so that the caller can work while the players do."""
        self._runner.send(actions)

    def step_wait(self) -> _Stepped:
        """Return the result of `step_async`."""
        step = self._runner.receive()
        observations, info = self._shown(step)
        terminated, truncated = step.flags()
        if step.endings and not self._next_step:
            info.update(self._finals(step, terminated | truncated))
        return observations, step.rewards, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return a flat row for each agent, true where a choice is allowed."""
        return self._masks.copy()

    def render(self) -> Any:
        """Return each row's camera frame with `render_mode="rgb_array"`, and otherwise None."""
        frames = self._viewfinder.render()
        return None if frames is None else tuple(frames)

    def close(self, **kwargs: Any) -> None:
        """End the players. Calling it again does nothing."""
        super().close()
        self.closed = True

    def __del__(self) -> None:
        """Leave it to the players' own finalizers. Gymnasium 1.2 would close a half-made env."""

    def _shown(self, step: Step) -> tuple[Any, dict[str, Any]]:
        self._viewfinder.show(step.observations)
        self._masks = self._format.actions.flat_masks(step.masks)
        info = self._info(self._masks, step.group_rewards, step.deciding, self._every_row.copy())
        return self._format.observations.batch(step.observations, self.num_envs), info

    def _info(
        self,
        masks: NDArray[np.bool_],
        group_rewards: NDArray[np.float64],
        deciding: NDArray[np.bool_],
        present: NDArray[np.bool_],
    ) -> dict[str, Any]:
        info: dict[str, Any] = {
            "group_reward": group_rewards,
            "_group_reward": present,
            "deciding": deciding,
            "_deciding": present.copy(),
            "restarted": self._runner.restarted(),
            "_restarted": present.copy(),
        }
        if self._format.actions.spec.branches:
            info["action_mask"], info["_action_mask"] = masks.astype(np.int8), present.copy()
        return info

    def _finals(self, step: Step, ended: NDArray[np.bool_]) -> dict[str, Any]:
        observations = np.full(self.num_envs, None, object)
        for row, ending in step.endings.items():
            observations[row] = self._format.observations.single(ending.observation)
        masks, nobody = np.ones_like(self._masks), np.zeros_like(ended)
        return {
            "final_obs": observations,
            "_final_obs": ended.copy(),
            "final_info": self._info(masks, step.group_rewards * ended, nobody, ended.copy()),
            "_final_info": ended,
        }

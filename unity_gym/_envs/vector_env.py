"""The Gymnasium vector env."""

from functools import partial
from typing import Any, Literal

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from typing_extensions import Unpack

from unity_gym._checks import checked_choice
from unity_gym._envs.gymnasium_vector_env import StepResult, VectorBase
from unity_gym._envs.option_help import shows_options
from unity_gym._envs.player_owner import check_options
from unity_gym._envs.row_env import BatchedRowEnv
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.collectors.row_collector import RowCollector
from unity_gym._runner.collectors.row_step import Step
from unity_gym._runner.pool import PlayerPool
from unity_gym._spaces import batched_space
from unity_gym._spaces.masked import TIANSHOU_KEYS, MaskedObservations
from unity_gym._ticks import all_true


@shows_options(EnvKeywords)
class UnityVectorEnv(BatchedRowEnv, VectorBase, public=True):
    """A Gymnasium vector env with one row for each agent that your code controls.

    The constructor starts the players and counts their agents. The agents must have the same
    spaces, and must request their decisions at the same time. For other scenes, use
    `UnityAsyncEnv`.

    Args:
        build: The path of a Unity build, `"builtin:NAME"` for a built-in scene, or None to wait for
            Play in the Unity Editor.
        num_processes: How many players run at the same time.
        autoreset_mode: With `SAME_STEP`, the step that ends an episode returns the first
            observation of the next episode, and `info["final_obs"]` has the final one. Gymnasium's
            observation wrappers need `NEXT_STEP`. Unity cannot pause one agent, so in that mode the
            first decision of each new episode gets the no-op and you do not see it. Nothing is lost
            if all episodes of a player end together.
        idle: What to do if only some agents request a decision. `"error"` raises a `SceneError`.
            `"repeat"` gives the other rows their last observation again, with reward 0 and
            `info["deciding"]` false.
        **options: The options that all envs share. See `docs/reference/options.md`.

    Raises:
        LaunchError: The build could not be found or started.
        SceneError: The agents have different spaces, or do not request decisions at the same time.
    """

    def __init__(
        self,
        build: Build,
        num_processes: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        idle: Literal["error", "repeat"] = "error",
        **options: Unpack[EnvKeywords],
    ) -> None:
        check_options(UnityVectorEnv.__init__, options, EnvKeywords)
        mode = AutoresetMode(autoreset_mode)
        checked_choice("autoreset_mode", mode, AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP)
        self._next_step = mode is AutoresetMode.NEXT_STEP
        repeats = checked_choice("idle", idle, "error", "repeat") == "repeat"
        self._open(
            PlayerPool(build, options, num_processes),
            partial(RowCollector, repeats_idle=repeats, next_step=self._next_step),
        )
        self.num_envs = self._size
        self._masked = MaskedObservations(self._spaces, self.env_options(), TIANSHOU_KEYS)
        self.single_observation_space = self._masked.space
        self.single_action_space = self._spaces.actions.space
        self.observation_space = batched_space(self.single_observation_space, self.num_envs)
        self.action_space = batched_space(self.single_action_space, self.num_envs)
        self._set_metadata(mode)
        self._every_row = np.ones(self.num_envs, bool)

    def step(self, actions: Any) -> StepResult:
        """Send an action for each row, and wait until the agents request their next decisions.

        Args:
            actions: An element of `action_space`, which holds an action for each row.

        Returns:
            `(observations, rewards, terminated, truncated, info)`, with a row for each agent. The
            info has the keys of `UnityEnv.step`, each with an array. If an episode has ended in
            `SAME_STEP` mode, it also has `"final_obs"` and `"final_info"`.

        Raises:
            ValueError: An action is invalid, or `reset()` must be called first. Nothing is sent.
            SceneError: Only some agents requested a decision, and `idle` is `"error"`.
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        self.step_async(actions)
        return self.step_wait()

    def step_wait(self) -> StepResult:
        """Wait for the step that `step_async` started.

        Returns:
            The same as `step`.

        Raises:
            ValueError: `step_async` was not called first.
        """
        step = self._receive()
        observations, info = self._to_output(step)
        terminated, truncated = self._end_flags(step.ends)
        if step.ends and not self._next_step:
            info.update(self._finals(step, terminated | truncated))
        return observations, step.rewards, terminated, truncated, info

    def _first_output(self) -> tuple[Any, dict[str, Any]]:
        return self._to_output(self._receive())

    def _to_output(self, step: Step) -> tuple[Any, dict[str, Any]]:
        info = self._info(self._masks, step.group_rewards, step.deciding, self._every_row.copy())
        return self._masked.join(self._observations(step), self._masks), info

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
            "restarted": self._restarted(),
            "_restarted": present.copy(),
        }
        if self._spaces.actions.spec.branches:
            info["action_mask"], info["_action_mask"] = masks.astype(np.int8), present.copy()
        return info

    def _finals(self, step: Step, ended: NDArray[np.bool_]) -> dict[str, Any]:
        observations = np.empty(self.num_envs, object)  # all None
        for row, end in step.ends.items():
            final = self._spaces.observations.single(end.observation)
            observations[row] = self._masked.join(final, self._spaces.actions.all_allowed_mask)
        masks, nobody = all_true(self._masks.shape), np.zeros(self.num_envs, np.bool_)
        return {
            "final_obs": observations,
            "_final_obs": ended.copy(),
            "final_info": self._info(masks, step.group_rewards * ended, nobody, ended.copy()),
            "_final_info": ended,
        }

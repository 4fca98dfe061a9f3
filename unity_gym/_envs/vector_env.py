"""The Gymnasium vector env."""

from typing import Any, Literal

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from typing_extensions import Unpack

from unity_gym._checks import checked_choice
from unity_gym._envs.base_env import AgentInfo, Chooser
from unity_gym._envs.gymnasium_vector_env import GymnasiumVectorEnv, StepResult
from unity_gym._envs.option_help import shows_options
from unity_gym._envs.player_owner import check_options
from unity_gym._envs.rows import AgentRows, row_collector
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.collectors.agent_names import AgentIdentity
from unity_gym._runner.collectors.row_step import Step
from unity_gym._spaces.masked import TIANSHOU_KEYS, MaskedObservations
from unity_gym._ticks import all_true


@shows_options(EnvKeywords)
class UnityVectorEnv(GymnasiumVectorEnv, public_in="unity_gym"):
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

    _rows: AgentRows
    _can_mask_observations = True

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
        make_collector = row_collector(idle, next_step=self._next_step)
        self._make_pool(build, options, num_processes)
        self._rows = AgentRows(self._pool, make_collector)
        self._spaces = self._rows.spaces
        self._masked = MaskedObservations(self._spaces, self._pool.options.env, TIANSHOU_KEYS)
        self._set_up(self._masked.space, self._spaces.actions.space, mode)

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

    def step_async(self, actions: Any) -> None:
        """Send the actions and return at once, so that your code can work while the game runs.

        Call `step_wait` for the result.

        Args:
            actions: An action for each row.

        Raises:
            ValueError: An action is invalid, or `reset()` or `step_wait()` must be called first.
        """
        self._pool.check_can_step()
        self._rows.send(self._spaces.actions.from_batch(actions, self.num_envs))

    def step_wait(self) -> StepResult:
        """Wait for the step that `step_async` started.

        Returns:
            The same as `step`.

        Raises:
            ValueError: `step_async` was not called first.
        """
        step = self._rows.receive()
        observations, info = self._to_output(step)
        terminated, truncated = self._end_flags(step.ends)
        if step.ends and not self._next_step:
            info.update(self._finals_of(step, terminated | truncated))
        return observations, step.rewards, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the current action masks.

        Returns:
            A flat row for each agent, which is true where a discrete choice is allowed.
        """
        return self._rows.masks.copy()

    def describe(self, row: int) -> AgentIdentity:
        """Tell which agent is in a row.

        Args:
            row: A number from 0 to `num_envs - 1`.

        Returns:
            The agent's behavior, team, group and slot. The group and the slot are unique across
            players, as in a `PolicyBatch`.

        Raises:
            ValueError: There is no such row.
        """
        return self._rows.agent_info(row).identity

    def _agent_info(self, agent: Any = 0) -> AgentInfo:
        return self._rows.agent_info(agent)

    def _choose_actions(self, choose: Chooser) -> Any:
        return self._rows.choose_actions(choose)

    def _first_output(self) -> tuple[Any, dict[str, Any]]:
        return self._to_output(self._rows.receive())

    def _to_output(self, step: Step) -> tuple[Any, dict[str, Any]]:
        masks = self._rows.masks
        info = self._info(
            masks, self._every_row, group_reward=step.group_rewards, deciding=step.deciding
        )
        return self._masked.join(self._rows.observations(step), masks), info

    def _finals_of(self, step: Step, ended: NDArray[np.bool_]) -> dict[str, Any]:
        single, mask = self._spaces.observations.single, self._spaces.actions.all_allowed_mask
        finals = {
            row: self._masked.join(single(e.observation), mask) for row, e in step.ends.items()
        }
        masks, nobody = all_true(self._rows.masks.shape), np.zeros(self.num_envs, np.bool_)
        info = self._info(masks, ended, group_reward=step.group_rewards * ended, deciding=nobody)
        return self._finals(finals, info, ended)

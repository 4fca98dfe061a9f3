"""The Stable-Baselines3 VecEnv."""

import time
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from unity_gym._envs.interface import AgentIdentity, AgentInfo, BaseEnv, Chooser, Step, step_info
from unity_gym._envs.option_help import shows_options
from unity_gym._envs.player_owner import check_options
from unity_gym._envs.rows import AgentRows, row_collector
from unity_gym._options import Build, EnvKeywords, EnvOptions
from unity_gym._spaces import BehaviorSpaces
from unity_gym._specs import BehaviorSpec
from unity_gym.errors import SceneError
from unity_gym.sb3._backend.one_env import OneEnvVecEnv
from unity_gym.sb3._spaces import require_observations, sb3_spaces, warn_of_float_cameras


@shows_options(EnvKeywords)
class UnityVecEnv(BaseEnv, OneEnvVecEnv, public_in="unity_gym.sb3"):
    """A Stable-Baselines3 VecEnv with one row for each controlled agent.

    Use it when all agents request decisions at the same time. For any other scene, use `Trainer`.
    It reports episodes as `Monitor` does. Its spaces differ from those of `UnityVectorEnv`, so
    that Stable-Baselines3 can learn from them:

    - If the behavior has no images, `flatten_observations` is true by default.
    - A three-dimensional sensor smaller than 36×36 has floats, and is not treated as an image.
    - A hybrid action is one Box: the continuous actions, and then a score for each choice.

    Args:
        build: The path of a build, `"builtin:NAME"`, or None for the Unity Editor.
        num_processes: The number of players to start.
        idle: What to do when only some agents request a decision. `"error"` raises `SceneError`.
            `"repeat"` repeats the others' last observation, which a model takes for a real step.
        **options: The options that all envs take, such as `seed` and `num_areas`.

    Raises:
        SceneError: The agents do not fit into rows, or have no observations.
        UnityError: A player cannot be started.
    """

    def __init__(
        self,
        build: Build,
        num_processes: int = 1,
        *,
        idle: Literal["error", "repeat"] = "error",
        **options: Unpack[EnvKeywords],
    ) -> None:
        check_options(UnityVecEnv.__init__, options, EnvKeywords)
        make_collector = row_collector(idle)
        self._make_pool(build, options, num_processes)
        pool = self._pool
        self._rows = rows = AgentRows(pool, make_collector, make_spaces=_spaces_for)
        self._spaces = rows.spaces
        try:
            require_observations(self._spaces.behavior)
        except SceneError:
            self.close()
            raise
        self.render_mode = pool.options.player.render_mode
        super().__init__(rows.count, self._spaces.observations.space, self._spaces.actions.space)
        self.metadata = self._rows.frames.metadata()
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._between_episodes = np.zeros(self.num_envs, np.bool_)
        self._began = time.time()
        warn_of_float_cameras(self._spaces.behavior, pool.options.env, pool.warnings)

    def reset(self) -> Any:
        """Start new episodes. If you have called `seed()`, the players are started again with it.

        Returns:
            The first observation of every row.
        """
        self._pool.reset(*self._pop_seed_and_options())
        observations, self.reset_infos = self._to_output(self._rows.receive())
        self._returns[:] = self._lengths[:] = self._between_episodes[:] = 0
        return observations

    def step_async(self, actions: Any) -> None:
        """Send an action for each row, and return at once. Call `step_wait` for the result."""
        rows, warnings = self._rows, self._pool.warnings
        self._pool.check_can_step()
        checked = rows.spaces.actions.from_batch(actions, rows.count)
        if "masked" not in warnings and not rows.masks.all():
            masks = rows.spaces.actions.branch_masks(rows.masks)
            for choices, branch in zip(
                checked.discrete.T, rows.spaces.actions.spec.branch_slices, strict=True
            ):
                own = masks[:, branch]
                if (own.any(1) & ~own[np.arange(rows.count), choices]).any():
                    warnings.once(
                        "masked",
                        "An action that the game has masked was sent to it, as given. The stock "
                        "policies of Stable-Baselines3 ignore masks. Use MaskablePPO, or "
                        'sb3.Trainer with "UnityPolicy".',
                    )
        rows.send(checked)

    def step_wait(self) -> tuple[Any, NDArray[Any], NDArray[Any], list[dict[str, Any]]]:
        """Wait until every agent requests its next decision.

        Returns:
            The observations, rewards, dones and infos. Where an episode has ended, the observation
            is the first of the next episode, and `info["terminal_observation"]` is the last.
        """
        step = self._rows.receive()
        if not step.deciding.all():
            self._pool.warnings.once(
                "filler",
                'idle="repeat" fills the rows of agents that did not request a decision, and '
                "Stable-Baselines3 learns from that filler as if it were real steps. To train on "
                "this scene, use unity_gym.sb3.Trainer.",
            )
        observations, infos = self._to_output(step)
        self._returns += step.rewards
        dones = np.zeros(self.num_envs, np.bool_)
        dones[list(step.ends)] = True
        # The length counts neither an idle row's repeats nor an episode's first observation.
        self._lengths += dones | (step.deciding & ~self._between_episodes)
        self._between_episodes = (self._between_episodes | dones) & ~step.deciding
        for info in infos:
            info["TimeLimit.truncated"] = False
        for row, end in step.ends.items():
            flags = infos[row]["deciding"], infos[row]["restarted"]
            self.reset_infos[row] = self._info(self._rows.masks[row], 0.0, *flags)
            infos[row]["TimeLimit.truncated"] = end.truncated
            infos[row]["terminal_observation"] = self._spaces.observations.single(end.observation)
            infos[row]["episode"] = self._finish_episode(row)
        return observations, step.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """Return a flat row for each agent, which is true where a discrete choice is allowed."""
        return self._rows.masks.copy()

    def describe(self, row: int) -> AgentIdentity:
        """Tell which agent is in a row, as `UnityVectorEnv.describe` does."""
        return self._rows.agent_info(row).identity

    def get_images(self) -> Sequence[NDArray[np.uint8] | None]:
        """Return each row's camera frame with `render_mode="rgb_array"`."""
        frames = self._rows.frames.render()
        return [None] * self.num_envs if frames is None else list(frames)

    def render(self, mode: str | None = None) -> NDArray[Any] | None:
        """Return the frames of all rows as one picture, or None with `render_mode="human"`."""
        return None if self.render_mode == "human" else super().render(mode)

    def _agent_info(self, agent: Any = 0) -> AgentInfo:
        return self._rows.agent_info(agent)

    def _choose_actions(self, choose: Chooser) -> Any:
        return self._rows.choose_actions(choose)

    def _to_output(self, step: Step) -> tuple[Any, list[dict[str, Any]]]:
        columns = step.group_rewards, step.deciding, self._rows.restarted()
        infos = list(map(self._info, self._rows.masks, *(column.tolist() for column in columns)))
        return self._rows.observations(step), infos

    def _info(
        self, mask: NDArray[np.bool_], group_reward: float, deciding: bool, restarted: bool
    ) -> dict[str, Any]:
        mask_format = self._pool.options.env.mask_format
        return step_info(self._spaces.actions, mask_format, mask, group_reward, deciding, restarted)

    def _finish_episode(self, row: int) -> dict[str, float]:
        report = {
            "r": round(float(self._returns[row]), 6),
            "l": int(self._lengths[row]),
            "t": round(time.time() - self._began, 6),
        }
        self._returns[row] = self._lengths[row] = 0
        return report


def _spaces_for(behavior: BehaviorSpec, options: EnvOptions) -> BehaviorSpaces:
    return sb3_spaces(behavior, options.flatten_observations, options.flatten_branches)

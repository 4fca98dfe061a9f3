"""A scene's agents as the vector env of Tianshou's collector. It does not import Tianshou."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Self, Unpack

from unity_gym._envs.interface import EnvInterface, row_of
from unity_gym._envs.option_help import shows_options
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._options import Build, EnvKeywords
from unity_gym._spaces import no_op

__all__ = ["UnityTianshouEnv"]

_Objects = NDArray[np.object_]


@shows_options(EnvKeywords)
class UnityTianshouEnv:
    """A Tianshou vector env with one env for each agent that your code controls.

    Three options have other defaults here, because Tianshou's networks take one array and its
    Q-learning makes one masked choice. `flatten_observations` and `flatten_branches` are true, and
    `mask_format` is `"observation"`.

    Args:
        build: The path of a Unity build, `"builtin:NAME"` for a built-in scene, or None to wait for
            Play in the Unity Editor.
        num_processes: How many players run at the same time.
        **options: The options that all envs share. See `docs/reference/options.md`.

    Attributes:
        observation_space: A list with the observation space of each row.
        action_space: A list with the action space of each row.
        env: The `UnityVectorEnv` inside. Use it to set parameters and to read statistics.

    Raises:
        LaunchError: The build could not be found or started.
        SceneError: The agents have different spaces, or do not request decisions at the same time.
    """

    is_async = False

    def __init__(
        self, build: Build, num_processes: int = 1, **options: Unpack[EnvKeywords]
    ) -> None:
        defaults: EnvKeywords = {
            "flatten_observations": True,
            "flatten_branches": True,
            "mask_format": "observation",
        }
        if others := sorted({"autoreset_mode", "idle"} & options.keys()):
            raise TypeError(
                f"UnityTianshouEnv does not take {others}, because Tianshou would learn from "
                f"steps that did not happen in the game. Leave {others} out."
            )
        self.env = UnityVectorEnv(build, num_processes, **(defaults | options))
        self._action_spec = EnvInterface(self.env).agent_info().spaces.actions.spec
        space = self.env.single_action_space
        is_masked = isinstance(space, spaces.Discrete) and self._action_spec.branches
        self.observation_space = [self.env.single_observation_space] * len(self)
        self.action_space = [
            _MaskedDiscrete(self.env, row) if is_masked else space for row in range(len(self))
        ]
        self._at_start = np.zeros(len(self), np.bool_)
        self._latest: tuple[Any, dict[str, Any]]

    def __len__(self) -> int:
        return self.env.num_envs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def reset(self, env_id: ArrayLike | None = None, **keywords: Any) -> tuple[Any, _Objects]:
        """Reset the scenes, or return the first observations of rows whose episodes have ended.

        Args:
            env_id: The rows whose episodes have ended. Unity has already started their next
                episodes. None resets the scenes.
            **keywords: `seed` and `options`, as for `UnityVectorEnv.reset`. They are used only when
                the scenes are reset.

        Returns:
            The observations and the infos of those rows.

        Raises:
            ValueError: `env_id` has only some rows, and one of them is in the middle of an episode.
        """
        rows = self._rows(env_id)
        if env_id is None or (len(rows) == len(self) and not self._at_start.all()):
            self._latest = self.env.reset(**keywords)
            self._at_start[:] = True
        elif not self._at_start[rows].all():
            raise ValueError(
                "Unity resets whole scenes, so env_id can name only rows whose episodes have ended."
            )
        observations, info = self._latest
        return _stacked([row_of(observations, row) for row in rows]), _infos(info, rows)

    def step(self, action: Any, id: ArrayLike | None = None) -> tuple[Any, ...]:
        """Send an action for each of some rows, and wait for their next decisions.

        Args:
            action: An action for each row in `id`.
            id: The rows to step, or None for all. Unity cannot pause the others, so they get the
                no-op.

        Returns:
            `(observations, rewards, terminated, truncated, infos)` of those rows.

        Raises:
            ValueError: An action is invalid, or the numbers of actions and rows differ.
        """
        rows = self._rows(id)
        if len(action) != len(rows):
            raise ValueError(f"There are {len(action)} actions for {len(rows)} rows.")
        if not np.array_equal(rows, np.arange(len(self))):
            given = dict(zip(rows.tolist(), action, strict=True))
            interface = EnvInterface(self.env)
            no_ops = interface.choose_actions(lambda own: no_op(self._action_spec, own.batch.masks))
            action = [given.get(row, row_of(no_ops, row)) for row in range(len(self))]
        observations, rewards, terminated, truncated, info = self.env.step(action)
        self._latest, self._at_start = (observations, info), terminated | truncated
        reached = [
            info["final_obs"][row] if self._at_start[row] else row_of(observations, row)
            for row in rows
        ]
        return (
            _stacked(reached),
            rewards[rows],
            terminated[rows],
            truncated[rows],
            _infos(info, rows),
        )

    def render(self) -> Any:
        """Return the latest image of each row's camera sensor.

        Returns:
            A tuple of RGB arrays with `render_mode="rgb_array"`, and otherwise None.
        """
        return self.env.render()

    def close(self) -> None:
        """Stop the players. Calling it again does nothing."""
        self.env.close()

    def _rows(self, ids: ArrayLike | None) -> NDArray[Any]:
        return np.arange(len(self)) if ids is None else np.atleast_1d(ids)


class _MaskedDiscrete(spaces.Discrete[np.int64]):
    """A row's choices. `collect(random=True)` samples them, and passes no mask."""

    def __init__(self, env: UnityVectorEnv, row: int) -> None:
        super().__init__(env.action_masks().shape[1])
        self._env = env
        self._row = row

    def __reduce__(self) -> tuple[Any, ...]:
        return spaces.Discrete, (int(self.n),)  # a copy of the env would start players

    def sample(self, mask: Any = None, probability: Any = None) -> np.int64:
        if mask is None and probability is None:
            mask = self._env.action_masks()[self._row].astype(np.int8)
        return super().sample(mask, probability)


def _stacked(observations: list[Any]) -> NDArray[Any]:
    return np.array(observations)  # dicts give an array of objects, as in Tianshou's own envs


def _infos(info: dict[str, Any], rows: NDArray[Any]) -> _Objects:
    keys = "group_reward", "restarted"
    return np.array([{"env_id": row, **{key: info[key][row] for key in keys}} for row in rows])

"""A scene's agents as the vector env of Tianshou's collector. It does not import Tianshou."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Self, Unpack

from unity_gym._envs.base import row_of
from unity_gym._envs.vector import UnityVectorEnv
from unity_gym._options import Build, EnvKeywords
from unity_gym._spaces import no_op

__all__ = ["UnityTianshouEnv"]

_Objects = NDArray[np.object_]


class UnityTianshouEnv:
    """Every controlled agent of `num_processes` players, as the envs of a Tianshou vector env.

    It takes the options of `UnityVectorEnv`. `flatten_observations` and `flatten_branches` default
    to true, and `mask_format` to `"observation"`, because Tianshou's networks take one array and
    its Q-learning one masked choice.

    Attributes:
        observation_space: A list with each row's space, as is `action_space`.
        env: The `UnityVectorEnv`, for its parameters and statistics.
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
            raise TypeError(f"Tianshou would learn from invented steps, so leave {others} out.")
        self.env = UnityVectorEnv(build, num_processes, **(defaults | options))
        self._actions = self.env.agent_info().spaces.actions
        space = self.env.single_action_space
        is_masked = isinstance(space, spaces.Discrete) and self._actions.spec.branches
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
        """Reset the scenes, or return the first observations of the rows `env_id`, which ended.

        `seed` and `options` count only for whole scenes: Unity itself begins the next episode.
        """
        rows = self._rows(env_id)
        if env_id is None or (len(rows) == len(self) and not self._at_start.all()):
            self._latest = self.env.reset(**keywords)
            self._at_start[:] = True
        elif not self._at_start[rows].all():
            raise ValueError("Unity resets whole scenes, so env_id can name only rows that ended.")
        observations, info = self._latest
        return _stacked([row_of(observations, row) for row in rows]), _infos(info, rows)

    def step(self, action: Any, id: ArrayLike | None = None) -> tuple[Any, ...]:
        """Step the rows `id`. Unity cannot pause the others, so they take the no-op."""
        rows = self._rows(id)
        if len(action) != len(rows):
            raise ValueError(f"There are {len(action)} actions for {len(rows)} rows.")
        if not np.array_equal(rows, np.arange(len(self))):
            given = dict(zip(rows.tolist(), action, strict=True))
            no_ops = self.env.choose_actions(lambda own: no_op(self._actions.spec, own.batch.masks))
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
        """Return each row's camera frame with `render_mode="rgb_array"`, and otherwise None."""
        return self.env.render()

    def close(self) -> None:
        """End the players. Calling it again does nothing."""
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

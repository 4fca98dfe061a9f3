"""A wrapper that keeps an env's episodes as a demo."""

import math
import os
from typing import Any, NamedTuple, SupportsFloat

import gymnasium
import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.single import UnityEnv
from unity_gym._protocol.generations import is_before_package_3
from unity_gym._spaces import ActionFormat, ObservationFormat
from unity_gym._ticks import Actions, Observations
from unity_gym.demos._conversion import batched, sensors_of
from unity_gym.demos._demo import Alignment, Demo, Episode, ImageOrder, action_lag
from unity_gym.demos._writing import write


# Released pickles name this class, and the attributes of `Recorder`.
class _Step(NamedTuple):
    mask: NDArray[np.bool_]
    continuous: NDArray[np.float32]
    discrete: NDArray[np.int32]
    reward: float
    group_reward: float


class Recorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Records a `UnityEnv`'s episodes in Unity's own terms, whatever its flatten options.

    `demo` holds them. With a `path`, `close` writes them there, if there are any. A reset in the
    middle of an episode leaves that one unfinished. Put wrappers that change observations, actions
    or rewards outside this one.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        path: str | os.PathLike[str] | None = None,
        alignment: Alignment = "recorder",
    ) -> None:
        if not isinstance(unity := getattr(env, "unwrapped", env), UnityEnv):
            raise TypeError(f"Recorder takes a UnityEnv, not a {type(unity).__name__}.")
        if (env.observation_space, env.action_space) != (
            unity.observation_space,
            unity.action_space,
        ):
            raise ValueError(f"A wrapper in {env} changes the spaces. Put it outside the Recorder.")
        super().__init__(env)
        self._unity, self._format = unity, unity.agent_info().spaces
        self._path, self._alignment = path, alignment
        self._unflattened = ObservationFormat(self._format.behavior.sensors)
        action_lag(alignment)  # these two refuse now what `close` would refuse too late
        sensors_of(self._unflattened.space)
        self._episodes: list[Episode] = []
        self._seen: list[Observations] = []
        self._steps: list[_Step] = []

    @property
    def demo(self) -> Demo:
        """The episodes so far, the one under way included."""
        behavior = self._format.behavior
        episodes = self._episodes + ([self._episode()] if self._steps else [])
        action_space = ActionFormat(behavior.actions).space
        is_old = is_before_package_3(self._unity.agent_info().package_version)
        order: ImageOrder = "hwc" if is_old else "chw"
        return Demo(behavior.key, self._unflattened.space, action_space, episodes, order)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env, and begin an episode."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._finish()
        self._seen = [self._sensors(observation)]
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env, and record the step."""
        if not self._seen:
            raise gymnasium.error.ResetNeeded("Call the Recorder's reset() before step().")
        mask = self._branch_masks(self._unity.action_masks())
        observation, reward, terminated, truncated, info = self.env.step(action)
        sent = self._format.actions.from_single(action)
        self._seen.append(self._sensors(observation))
        self._steps.append(
            _Step(
                mask,
                sent.continuous[0].copy(),
                sent.discrete[0],
                float(reward),
                info["group_reward"],
            )
        )
        if terminated or truncated:
            self._finish(bool(terminated), bool(truncated and not terminated))
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        """Write the file and close the env. If writing fails, `demo` still holds everything."""
        try:
            if self._path is not None and (demo := self.demo).episodes:
                write(self._path, demo, self._alignment)
                self._path = None
        finally:
            self.env.close()

    def _finish(self, terminated: bool = False, truncated: bool = False) -> None:
        if self._steps:
            self._episodes.append(self._episode(terminated, truncated))
        self._seen, self._steps = [], []

    def _episode(self, terminated: bool = False, truncated: bool = False) -> Episode:
        spec = self._format.behavior.actions
        masks, continuous, discrete, rewards, group = map(np.array, zip(*self._steps, strict=True))
        sensors = tuple(np.stack(sensor) for sensor in zip(*self._seen, strict=True))
        return Episode(
            self._unflattened.batch(sensors, len(self._seen)),
            batched(Actions(continuous, discrete), spec),
            rewards,
            terminated,
            truncated,
            masks if spec.branches else None,
            group,
        )

    def _sensors(self, observation: Any) -> Observations:
        """Return a copy of what each sensor saw."""
        sensors = self._format.behavior.sensors
        if not self._format.observations.is_flat:
            parts = [observation] if len(sensors) == 1 else [observation[s.key] for s in sensors]
            return tuple(np.array(part) for part in parts)
        ends = np.cumsum([math.prod(sensor.shape) for sensor in sensors], dtype=int)
        # Rounding undoes the division by 255 exactly, for each of the 256 values.
        return tuple(
            (np.rint(part * 255) if s.dtype == np.uint8 else part).astype(s.dtype).reshape(s.shape)
            for s, part in zip(sensors, np.split(observation, ends), strict=False)
        )

    def _branch_masks(self, flat: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if not self._format.actions.joins_branches:
            return flat
        joint = flat.reshape(self._format.behavior.actions.branches)
        axes = set(range(joint.ndim))
        return np.concatenate([joint.any(axis=tuple(axes - {axis})) for axis in sorted(axes)])

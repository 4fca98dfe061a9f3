"""A wrapper that keeps an env's episodes as a demo."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.base_env import BaseEnv
from unity_gym._envs.single_env import UnityEnv
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._spaces import ObservationFormat
from unity_gym._ticks import Observations
from unity_gym.demos._batch_recorders import AsyncRecorder, VectorRecorder
from unity_gym.demos._conversion import branch_masks, sensor_values, sensors_of
from unity_gym.demos._demo import Alignment, Demo, Episode, action_lag
from unity_gym.demos._env_spec import spec_of
from unity_gym.demos._episode_log import RecordedStep, demo_of, episode_of
from unity_gym.demos._writing import write

_Step = RecordedStep  # released pickles name this, and the attributes of `Recorder`


class Recorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A wrapper that records an env's episodes as a demonstration.

    It records the sensors and actions in Unity's own form, whatever flatten options the env has.
    A reset in the middle of an episode leaves that episode unfinished.

    For a `UnityVectorEnv`, `Recorder(...)` returns a `VectorRecorder`. For a `UnityAsyncEnv`, it
    returns an `AsyncRecorder`.

    Args:
        env: A `UnityEnv`, `UnityVectorEnv` or `UnityAsyncEnv`. Put wrappers that change
            observations, actions or rewards outside the recorder.
        path: The `.demo` file that `close` writes, if there is at least one step. Without a path,
            take the episodes from `demo`.
        alignment: Pass `"trainer"` if the file is for Unity's trainer. See `read`.

    Raises:
        TypeError: `env` is another kind of env.
        ValueError: A wrapper inside the recorder changes the spaces, the env has
            `mask_format="observation"`, or a `.demo` file cannot store the env's sensors.
    """

    def __new__(cls, env: Any = None, *args: Any, **keywords: Any) -> Any:
        """Return the recorder for this kind of env."""
        unity = getattr(env, "unwrapped", env)
        if isinstance(unity, BaseEnv) and unity.env_options().mask_format == "observation":
            raise ValueError(
                'Recorder does not support mask_format="observation", because a demonstration '
                "stores masks apart from observations. Leave mask_format out."
            )
        if isinstance(unity, UnityVectorEnv):
            return VectorRecorder(env, *args, **keywords)
        if isinstance(env, UnityAsyncEnv):
            return AsyncRecorder(env, *args, **keywords)
        return super().__new__(cls)

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        path: str | os.PathLike[str] | None = None,
        alignment: Alignment = "recorder",
    ) -> None:
        if not isinstance(unity := getattr(env, "unwrapped", env), UnityEnv):
            raise TypeError(
                "Recorder takes a UnityEnv, a UnityVectorEnv or a UnityAsyncEnv, not a "
                f"{type(unity).__name__}."
            )
        if (env.observation_space, env.action_space) != (
            unity.observation_space,
            unity.action_space,
        ):
            raise ValueError(f"A wrapper in {env} changes the spaces. Put it outside the Recorder.")
        super().__init__(env)
        self._unity, self._format = unity, unity.agent_info().spaces
        self._path, self._alignment = path, alignment
        # These two raise now, and not in `close` after all the episodes have been played.
        action_lag(alignment)
        sensors_of(ObservationFormat(self._format.behavior.sensors).space)
        self._episodes: list[Episode] = []
        self._seen: list[Observations] = []
        self._steps: list[RecordedStep] = []

    @property
    def demo(self) -> Demo:
        """The episodes recorded so far, including the current one."""
        episodes = self._episodes + ([self._episode()] if self._steps else [])
        demo = demo_of(self._format.behavior, episodes, self._unity.agent_info().package_version)
        with suppress(ValueError):  # an env that no spec describes can still be recorded
            spec = spec_of(self.env)
            options = {k: v for k, v in spec.kwargs.items() if not k.startswith("flatten_")}
            demo.env_spec = replace(spec, kwargs=options)
        return demo

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env, and start recording a new episode.

        Args:
            seed: Passed to the env's `reset`.
            options: Passed to the env's `reset`.

        Returns:
            The env's observation and info.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        self._finish()
        self._seen = [sensor_values(observation, self._format.observations)]
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env, and record the step.

        Args:
            action: An action from `action_space`.

        Returns:
            The env's observation, reward, terminated, truncated and info.

        Raises:
            gymnasium.error.ResetNeeded: No episode is running. Call `reset` first.
        """
        if not self._seen:
            raise gymnasium.error.ResetNeeded("Call the Recorder's reset() before step().")
        mask = branch_masks(self._unity.action_masks(), self._format.actions)
        observation, reward, terminated, truncated, info = self.env.step(action)
        sent = self._format.actions.from_single(action)
        self._seen.append(sensor_values(observation, self._format.observations))
        self._steps.append(
            RecordedStep(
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
        return episode_of(self._format.behavior, self._seen, self._steps, terminated, truncated)

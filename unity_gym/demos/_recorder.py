"""A wrapper that keeps an env's episodes as a demo."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.interface import BaseEnv, EnvInterface
from unity_gym._envs.single_env import UnityEnv
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym.demos._base_recorder import BaseRecorder, outcome_of
from unity_gym.demos._batch_recorders import AsyncRecorder, VectorRecorder
from unity_gym.demos._demo import Alignment, Demo
from unity_gym.demos._env_spec import spec_of
from unity_gym.demos._episode_log import Outcome


class Recorder(BaseRecorder, gymnasium.Wrapper[Any, Any, Any, Any]):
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
        if isinstance(unity, BaseEnv) and EnvInterface(unity).options.mask_format == "observation":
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
        self._unity = unity
        self._begin(path, alignment)

    @property
    def demo(self) -> Demo:
        """The episodes recorded so far, including the current one."""
        demo = next(iter(self._log.demos().values()), replace(self._empty, episodes=[]))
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
        self._log.cut_all()
        self._add_decision(outcome_of(self._spaces, observation, 0.0, 0.0))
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
        if self._log.last_seen(0) is None:
            raise gymnasium.error.ResetNeeded("Call the Recorder's reset() before step().")
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._log.add_actions([0], self._spaces.actions.from_single(action))
        outcome = outcome_of(self._spaces, observation, reward, info["group_reward"])
        if terminated or truncated:
            self._add_end(0, outcome, not terminated, info["restarted"])
        else:
            self._add_decision(outcome)
        return observation, reward, terminated, truncated, info

    def _add_decision(self, outcome: Outcome) -> None:
        (mask,) = self._spaces.actions.branch_masks(self._unity.action_masks()[None])
        self._log.add_decision(0, self._spaces.behavior, outcome, mask)

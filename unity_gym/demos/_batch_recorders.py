"""Wrappers that keep the episodes of many agents as demos."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper
from typing_extensions import Self

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.base_env import row_of
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._runner.batches import AgentBatch, final_observations, raw_decisions
from unity_gym._specs import BehaviorSpec
from unity_gym.demos._conversion import branch_masks, sensor_values
from unity_gym.demos._demo import Alignment, Demo, action_lag
from unity_gym.demos._episode_log import EpisodeLog, Outcome, demo_of
from unity_gym.demos._writing import write_each


class _BatchRecorder:
    """The part that both recorders share. Any other attribute comes from the env."""

    env: Any

    def _begin(self, agents: list[Any], path: str | os.PathLike[str] | None, to: Alignment) -> None:
        infos = [self.env.agent_info(agent) for agent in agents]
        self._path, self._alignment = path, to
        self._log = EpisodeLog(infos[0].package_version)
        self._empty = demo_of(infos[0].spaces.behavior, [], infos[0].package_version)
        # These checks raise now, and not in `close` after all the episodes have been played.
        action_lag(to)
        for info in infos:
            self._log.check(info.spaces.behavior)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def demos(self) -> dict[str, Demo]:
        """The episodes recorded so far, by behavior name. The current episodes come last."""
        return self._log.demos()

    @property
    def demo(self) -> Demo:
        """The episodes recorded so far, in a scene with one behavior.

        Raises:
            ValueError: Several behaviors were recorded. Use `demos`.
        """
        if len(demos := self.demos) > 1:
            raise ValueError(
                f"A demo holds one behavior, but several were recorded: {list(demos)}. Use "
                "recorder.demos[name]."
            )
        return next(iter(demos.values()), self._empty)

    def close(self, **kwargs: Any) -> None:
        """Write the files and close the env. If writing fails, `demos` still holds everything."""
        try:
            if self._path is not None:
                write_each(self._path, self.demos, self._alignment)
                self._path = None
        finally:
            self.env.close()


class VectorRecorder(_BatchRecorder, VectorWrapper):
    """Records each agent of a `UnityVectorEnv`. `Recorder(env)` returns one for such an env.

    Use it as you would use the env. Each agent's episodes are kept apart. An agent that did not
    request a decision in a step records nothing for that step.

    Args:
        env: The env, without wrappers.
        path: The `.demo` file that `close` writes. With several behaviors, each gets a file with
            its name added, such as `games-Striker.demo` for `games.demo`.
        alignment: Pass `"trainer"` if the file is for Unity's trainer. See `read`.

    Raises:
        TypeError: `env` has a wrapper.
        ValueError: A `.demo` file cannot store the env's sensors.
    """

    def __init__(
        self,
        env: UnityVectorEnv,
        path: str | os.PathLike[str] | None = None,
        alignment: Alignment = "recorder",
    ) -> None:
        if not isinstance(env, UnityVectorEnv):
            raise TypeError(
                f"The Recorder must wrap the UnityVectorEnv directly. Put {type(env).__name__} "
                "outside the Recorder."
            )
        super().__init__(env)
        self._begin([0], path, alignment)
        self._spaces = env.agent_info().spaces
        self._deciding: list[int] = []

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env. The current episodes are kept, as unfinished episodes.

        Args:
            seed: Passed to the env's `reset`.
            options: Passed to the env's `reset`.

        Returns:
            The env's observations and info.
        """
        observations, info = self.env.reset(seed=seed, options=options)
        self._log.cut_all()
        self._add_decisions(observations, np.zeros(self.num_envs), info)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the env, and record the step.

        Args:
            actions: One action for each row.

        Returns:
            The env's observations, rewards, terminations, truncations and info.
        """
        self.step_async(actions)
        return self.step_wait()

    def step_async(self, actions: Any) -> None:
        """Send the actions without waiting, and record them.

        Args:
            actions: One action for each row.
        """
        self.env.step_async(actions)
        sent = self._spaces.actions.from_batch(actions, self.num_envs)
        self._log.add_actions(self._deciding, sent.take(self._deciding))

    def step_wait(self) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Wait for the step that `step_async` started, and record it.

        Returns:
            The env's observations, rewards, terminations, truncations and info.
        """
        observations, rewards, terminated, truncated, info = self.env.step_wait()
        is_next_step = self.env.autoreset_mode is AutoresetMode.NEXT_STEP
        for row in np.flatnonzero(terminated | truncated).tolist():
            final = row_of(observations, row) if is_next_step else info["final_obs"][row]
            outcome = self._outcome(final, rewards[row], info["group_reward"][row])
            if truncated[row] and info["restarted"][row] and self._is_repeat(row, outcome):
                self._log.cut(row)
            else:
                self._log.add_end(row, outcome, bool(truncated[row]))
        self._add_decisions(observations, rewards, info)
        return observations, rewards, terminated, truncated, info

    def _add_decisions(self, observations: Any, rewards: Any, info: dict[str, Any]) -> None:
        self._deciding = np.flatnonzero(info["deciding"]).tolist()
        masks = self.env.action_masks()
        for row in self._deciding:
            name, team, *_ = self.env.describe(row)
            self._log.add_decision(
                row,
                self._behavior(name, team),
                self._outcome(row_of(observations, row), rewards[row], info["group_reward"][row]),
                branch_masks(masks[row], self._spaces.actions),
            )

    def _behavior(self, name: str, team: int) -> BehaviorSpec:
        """Rows share their spaces, but may differ in behavior and team."""
        first = self._spaces.behavior
        is_first = (name, team) == (first.name, first.team)
        return first if is_first else replace(first, key=f"{name}?team={team}")

    def _outcome(self, observation: Any, reward: float, group_reward: float) -> Outcome:
        return Outcome(sensor_values(observation, self._spaces.observations), reward, group_reward)

    def _is_repeat(self, row: int, end: Outcome) -> bool:
        """Whether the env made up this end from the last observation, after a player was lost."""
        seen = self._log.last_seen(row) or ()
        pairs = zip(seen, end.observation, strict=False)
        return not end.reward and all(a.tobytes() == b.tobytes() for a, b in pairs)


class AsyncRecorder(_BatchRecorder):
    """Records each agent of a `UnityAsyncEnv`. `Recorder(env)` returns one for such an env.

    Use it as you would use the env. Each agent's episodes are kept apart. Agents that the env's
    `policies` play are not recorded.

    Args:
        env: The env.
        path: The `.demo` file that `close` writes. With several behaviors, each gets a file with
            its name added, such as `games-Striker.demo` for `games.demo`.
        alignment: Pass `"trainer"` if the file is for Unity's trainer. See `read`.

    Raises:
        ValueError: A `.demo` file cannot store the env's sensors.
    """

    def __init__(
        self,
        env: UnityAsyncEnv,
        path: str | os.PathLike[str] | None = None,
        alignment: Alignment = "recorder",
    ) -> None:
        self.env = self.unwrapped = env
        self._begin(list(env.action_spaces), path, alignment)
        self._deciding: dict[str, list[int]] = {}

    def async_reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start new episodes. The current episodes are kept, as unfinished episodes.

        Args:
            seed: Passed to the env's `async_reset`.
            options: Passed to the env's `async_reset`.
        """
        self.env.async_reset(seed, options)
        self._log.cut_all()

    def recv(self) -> dict[str, AgentBatch]:
        """Receive the env's next batches, and record them.

        Returns:
            The batches, by behavior name.
        """
        batches: dict[str, AgentBatch] = self.env.recv()
        for name, batch in batches.items():  # ends first, since a slot can change its behavior
            self._add_ends(name, batch)
        for batch in batches.values():
            self._add_decisions(batch)
        self._deciding = {name: b.slots.tolist() for name, b in batches.items() if len(b)}
        return batches

    def send(self, actions: Any) -> None:
        """Send the actions, and record them.

        Args:
            actions: The actions for the last batches, by behavior name.
        """
        self.env.send(actions)
        for name, slots in self._deciding.items():
            sent = self.env.agent_info(name).spaces.actions.from_batch(actions[name], len(slots))
            self._log.add_actions(slots, sent)

    def _add_ends(self, name: str, batch: AgentBatch) -> None:
        ends = batch.ended
        finals = final_observations(ends, self.env.agent_info(name).spaces.behavior)
        for row, slot in enumerate(ends.slots.tolist()):
            if ends.restarted[row]:
                self._log.cut(slot)
            else:
                seen = tuple(sensor[row] for sensor in finals)
                outcome = Outcome(seen, ends.rewards[row], ends.group_rewards[row])
                self._log.add_end(slot, outcome, bool(ends.truncated[row]))

    def _add_decisions(self, batch: AgentBatch) -> None:
        raw = raw_decisions(batch)
        assert raw
        slots = iter(batch.slots.tolist())
        for _, own in raw.parts:
            self._log.add_decisions([next(slots) for _ in own.slots], own)

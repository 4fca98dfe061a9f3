"""Wrappers that keep the episodes of many agents as demos."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper
from typing_extensions import Self

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.interface import USE_POLICIES, EnvInterface, row_of
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._spaces import BehaviorSpaces
from unity_gym._spaces.batches import AgentBatch, EpisodeEnds
from unity_gym._specs import BehaviorSpec
from unity_gym.demos._base_recorder import BaseRecorder, outcome_of
from unity_gym.demos._demo import Alignment, Demo
from unity_gym.demos._episode_log import Outcome


class _BatchRecorder(BaseRecorder):
    """The part that both recorders share. Any other attribute comes from the env."""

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
        self._begin(path, alignment)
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
            outcome = outcome_of(self._spaces, final, rewards[row], info["group_reward"][row])
            self._add_end(row, outcome, bool(truncated[row]), info["restarted"][row])
        self._add_decisions(observations, rewards, info)
        return observations, rewards, terminated, truncated, info

    def _add_decisions(self, observations: Any, rewards: Any, info: dict[str, Any]) -> None:
        self._deciding = np.flatnonzero(info["deciding"]).tolist()
        spaces = self._spaces
        masks = spaces.actions.branch_masks(self.env.action_masks())
        for row in self._deciding:
            name, team, *_ = self.env.describe(row)
            seen = row_of(observations, row)
            outcome = outcome_of(spaces, seen, rewards[row], info["group_reward"][row])
            self._log.add_decision(row, _behavior(spaces, name, team), outcome, masks[row])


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
        self._begin(path, alignment)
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
            self._add_ends(batch.ended, self._spaces_of(name))
        for name, batch in batches.items():
            self._add_decisions(batch, self._spaces_of(name))
        self._deciding = {name: b.slots.tolist() for name, b in batches.items() if len(b)}
        return batches

    def send(self, actions: Any) -> None:
        """Send the actions, and record them.

        Args:
            actions: The actions for the last batches, by behavior name.
        """
        self.env.send(actions)
        for name, slots in self._deciding.items():
            if actions[name] is not USE_POLICIES:
                sent = self._spaces_of(name).actions.from_batch(actions[name], len(slots))
                self._log.add_actions(slots, sent)

    def _spaces_of(self, name: str) -> BehaviorSpaces:
        return EnvInterface(self.env).agent_info(name).spaces

    def _add_ends(self, ends: EpisodeEnds, spaces: BehaviorSpaces) -> None:
        for row, slot in enumerate(ends.slots.tolist()):
            if ends.restarted[row]:
                self._log.cut(slot)
            else:
                self._log.add_end(slot, _outcome(spaces, ends, row), bool(ends.truncated[row]))

    def _add_decisions(self, batch: AgentBatch, spaces: BehaviorSpaces) -> None:
        masks = spaces.actions.branch_masks(batch.masks)
        for row, slot in enumerate(batch.slots.tolist()):
            if batch.episode_starts[row]:
                self._log.cut(slot)
            behavior = _behavior(spaces, spaces.behavior.name, batch.teams.item(row))
            self._log.add_decision(slot, behavior, _outcome(spaces, batch, row), masks[row])


def _outcome(spaces: BehaviorSpaces, batch: AgentBatch | EpisodeEnds, row: int) -> Outcome:
    seen = row_of(batch.observations, row)
    return outcome_of(spaces, seen, batch.rewards[row], batch.group_rewards[row])


def _behavior(spaces: BehaviorSpaces, name: str, team: int) -> BehaviorSpec:
    """Agents that share their spaces may still differ in behavior and team."""
    first = spaces.behavior
    is_first = (name, team) == (first.name, first.team)
    return first if is_first else replace(first, key=f"{name}?team={team}")

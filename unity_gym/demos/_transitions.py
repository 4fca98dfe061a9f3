"""Converts a demo's steps to the spaces of an env."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from unity_gym._envs.interface import BaseEnv, EnvInterface
from unity_gym._spaces import BehaviorSpaces
from unity_gym._ticks import joined_actions
from unity_gym.demos._checks import CheckedEpisode
from unity_gym.demos._demo import Alignment, Demo
from unity_gym.demos._matching import matched
from unity_gym.demos._reading import read_for_scene


@dataclass(frozen=True, eq=False, repr=False)
class Transitions:
    """All n steps of a demonstration, in order. `len(transitions)` is n.

    Each attribute has one row for each step, in an array or in a dict of arrays.

    Attributes:
        observations: What the agent observed.
        actions: The action that it chose.
        rewards: The reward after the action, including the group reward.
        next_observations: What it observed next. At an episode end, this is the final observation.
        terminated: True where the game ended the episode.
        truncated: True at the last step of each episode that was truncated or is unfinished.
        action_masks: True where a choice was allowed, in the form of the env's `action_masks()`.
        next_action_masks: The masks for `next_observations`. At an episode end, all are true.
        episode_starts: True at the first step of each episode.
    """

    observations: Any
    actions: Any
    rewards: NDArray[np.float64]
    next_observations: Any
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    action_masks: NDArray[np.bool_]
    next_action_masks: NDArray[np.bool_]
    episode_starts: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"<{len(self)} transitions of {self.episode_starts.sum()} episodes>"


def transitions(
    demo: Demo | str | os.PathLike[str],
    env: Any,
    agent: int | str | None = None,
    *,
    alignment: Alignment | None = None,
) -> Transitions:
    """Convert a demonstration to the observations and actions that an env would have given.

    It applies the env's `flatten_observations`, `flatten_branches` and `sensors` options. It does
    not apply wrappers, such as one that normalizes observations.

    Args:
        demo: A `Demo`, a `.demo` file, or a folder of such files.
        env: Any unity_gym env.
        agent: Whose spaces to use, if the env has several behaviors. Pass an agent's name for a
            PettingZoo env, and a behavior's name for a `UnityAsyncEnv`.
        alignment: The alignment of the files. See `read`.

    Returns:
        The steps of all the episodes, in the spaces of one agent.

    Raises:
        DemoError: The demonstration cannot be read, has no steps, or does not fit the scene. The
            message names the sensor or the action that differs.
        TypeError: `env` is not a unity_gym env.
        ValueError: A wrapper changes the env's spaces, or `agent` is needed and missing.
    """
    spaces, source = spaces_of(env, agent), "The demo"
    if not isinstance(demo, Demo):
        source = os.fspath(demo)
        demo = read_for_scene(demo, alignment, spaces.behavior.actions)
    return _joined(matched(demo, spaces.behavior, source), spaces)


def spaces_of(env: Any, agent: int | str | None) -> BehaviorSpaces:
    """Return the spaces of an agent, or of the env's only behavior."""
    if isinstance(env, BehaviorSpaces):  # from `sb3.Trainer`, in place of an env
        return env
    if not isinstance(unity := getattr(env, "unwrapped", env), BaseEnv):
        raise TypeError(f"transitions takes a unity_gym env, not a {type(unity).__name__}.")
    for name in ("observation_space", "action_space"):
        if isinstance(space := getattr(env, name, None), Space) and space != getattr(unity, name):
            raise ValueError(
                f"A wrapper changes the env's {name}. Pass env.unwrapped, and change the "
                "transitions in the same way."
            )
    interface = EnvInterface(unity)
    agents = interface.agents if agent is None else [agent]
    spaces = [interface.agent_info(each).spaces for each in agents]
    if len({id(each) for each in spaces}) != 1:
        raise ValueError(f"The env has several behaviors. Pass one of {agents} as agent.")
    return spaces[0]


def _joined(episodes: list[CheckedEpisode], spaces: BehaviorSpaces) -> Transitions:
    ends = np.cumsum([len(episode.rewards) for episode in episodes])
    is_last, terminated = np.zeros(ends[-1], np.bool_), np.zeros(ends[-1], np.bool_)
    is_last[ends - 1], terminated[ends - 1] = True, [episode.terminated for episode in episodes]
    masks = spaces.actions.flat_masks(np.concatenate([episode.masks for episode in episodes]))

    def observations(rows: slice) -> Any:
        sensors = zip(*[episode.observations for episode in episodes], strict=True)
        arrays = tuple(np.concatenate([part[rows] for part in sensor]) for sensor in sensors)
        return spaces.observations.batch(arrays, len(is_last))

    return Transitions(
        observations(slice(-1)),
        spaces.actions.to_batch(joined_actions([episode.actions for episode in episodes])),
        np.concatenate([episode.rewards for episode in episodes]),
        observations(slice(1, None)),
        terminated,
        is_last & ~terminated,
        masks,
        np.roll(masks, -1, axis=0) | is_last[:, None],
        np.roll(is_last, 1),
    )

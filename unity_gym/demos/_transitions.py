"""A demo's steps as an env would have given them."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from unity_gym._envs.asynchronous import UnityAsyncEnv
from unity_gym._envs.base import AgentInfo, BaseEnv
from unity_gym._spaces import BehaviorSpaces
from unity_gym._ticks import joined_actions
from unity_gym.demos._checks import CheckedEpisode
from unity_gym.demos._demo import Alignment, Demo
from unity_gym.demos._matching import matched
from unity_gym.demos._reading import read_for_scene


@dataclass(frozen=True, eq=False, repr=False)
class Transitions:
    """The n steps of all of a demo's episodes, in order, batched as a vector env's rows are.

    Attributes:
        observations: What the agent saw.
        actions: What it did then.
        rewards: (n,) What followed, group reward included.
        next_observations: What it saw next. At an episode's end, that is the final observation.
        terminated: (n,) True where the game ended the episode.
        truncated: (n,) True at the last step of every other episode, unfinished ones included.
        action_masks: (n, choices) True where allowed, as the env's `action_masks()` gives them.
        next_action_masks: Those of `next_observations`. An episode's last allows every choice.
        episode_starts: (n,) True at an episode's first step.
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
    alignment: Alignment = "recorder",
) -> Transitions:
    """Return a demo's steps in one agent's spaces, with the env's flatten and `sensors` options.

    Args:
        demo: A `Demo`, a `.demo` file, or a folder of them.
        env: Any env of unity_gym. What wrappers do to the values is not repeated.
        agent: Whose spaces, if the env has several: an agent's name in the PettingZoo envs, and a
            behavior's in `UnityAsyncEnv`.
        alignment: That of the files. See `read`.

    Raises:
        DemoError: The demo cannot be read, has no steps, or differs from the scene. The message
            names the sensor or the action.
    """
    spaces, source = spaces_of(env, agent), "The demo"
    if not isinstance(demo, Demo):
        source = os.fspath(demo)
        demo = read_for_scene(demo, alignment, spaces.behavior.actions)
    return _joined(matched(demo, spaces.behavior, source), spaces)


def spaces_of(env: Any, agent: int | str | None) -> BehaviorSpaces:
    """Return those of an agent, or of the env's only behavior."""
    # The other extras hold these two in place of an env.
    if isinstance(env, AgentInfo):
        return env.spaces
    if isinstance(env, BehaviorSpaces):
        return env
    if not isinstance(unity := getattr(env, "unwrapped", env), BaseEnv):
        raise TypeError(f"transitions takes an env of unity_gym, not a {type(unity).__name__}.")
    for name in ("observation_space", "action_space"):
        if isinstance(space := getattr(env, name, None), Space) and space != getattr(unity, name):
            raise ValueError(
                f"A wrapper changes the env's {name}. Pass env.unwrapped, and change the "
                "transitions in the same way."
            )
    if agent is not None:
        return unity.agent_info(agent).spaces
    is_async = isinstance(unity, UnityAsyncEnv)
    agents = list(getattr(unity, "action_spaces" if is_async else "possible_agents", [0]))
    spaces = [unity.agent_info(each).spaces for each in agents]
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

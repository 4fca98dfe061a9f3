"""An observation as a picture, and an episode as an animation."""

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unity_gym._envs.interface import Agent
from unity_gym._envs.rendering import RENDER_FPS
from unity_gym._files import write_atomic
from unity_gym.notebook._adapters import adapter_for
from unity_gym.notebook._controls import Controls, flat_mask
from unity_gym.notebook._encoding import gif_of, png_of, readable_width
from unity_gym.notebook._rollout import Rollout, Timestep
from unity_gym.notebook._shapes import fits
from unity_gym.notebook._tiles import action_tiles, brief, reward_tile, sensor_tiles


@dataclass(frozen=True)
class Picture:
    """The picture that `show` returns. A notebook displays it.

    Attributes:
        png: The bytes of the PNG file.
    """

    png: bytes = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file.

        Args:
            path: The file to write. Missing folders are made.

        Raises:
            ValueError: The name does not end with `.png`.
        """
        _write(path, ".png", self.png)

    def _repr_png_(self) -> tuple[bytes, dict[str, bool]]:
        return self.png, {"unconfined": True}  # a narrow window scrolls it, and does not shrink it


@dataclass(frozen=True, repr=False)
class Animation:
    """The animation that `watch` returns. A notebook displays it.

    Attributes:
        gif: The bytes of the GIF file.
        rewards: The reward of each step.
        ending: How the episode ended: `"terminated"`, `"truncated"` or `"stopped at max_steps"`.
    """

    gif: bytes
    rewards: tuple[float, ...]
    ending: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the animation to a file.

        Args:
            path: The file to write. Missing folders are made.

        Raises:
            ValueError: The name does not end with `.gif`.
        """
        _write(path, ".gif", self.gif)

    def __repr__(self) -> str:
        return f"Return {brief(sum(self.rewards))} at step {len(self.rewards)}, {self.ending}"

    def _repr_html_(self) -> str:
        source = f"data:image/gif;base64,{base64.b64encode(self.gif).decode()}"
        style = f"max-width: 100%; min-width: {readable_width(self.gif)}"
        image = f'<img src="{source}" alt="An episode" style="{style}">'
        return f'<div style="overflow-x: auto">{image}</div><p>{self!r}</p>'


def show(env: Any, observation: Any, mask: Any = None, *, agent: Agent | None = None) -> Picture:
    """Draw each sensor of one agent's observation, and its action mask. The env is not stepped.

    Args:
        env: Any unity_gym env except `Simulation`. It may be inside wrappers.
        observation: What the env returned, for one agent or for all. For a `UnityAsyncEnv`, it is
            the whole dict that `recv` returned.
        mask: The action mask, such as `info.get("action_mask")`. With None, no mask is drawn,
            except for a `UnityAsyncEnv`, whose batches have their own.
        agent: The agent's row, name or slot. The default is the first agent, or in an AEC env the
            one whose turn it is.

    Returns:
        A picture, which a notebook displays.

    Raises:
        TypeError: `env` is not a unity_gym env.
        ValueError: The observation, the mask or the agent does not belong to this env.
    """
    adapter = adapter_for(env)
    agent, observation, mask = adapter.select(adapter.checked(agent), observation, mask)
    observation_space, action_space = adapter.spaces(agent)
    if not fits(observation_space, observation):
        advice = "reset() or step() returns, as in `observation, info = env.reset()`"
        if hasattr(env, "agent_iter"):
            advice = "last() returns, as in `observation, *_ = env.last()`"
        raise ValueError(
            f"The observation does not fit the space {observation_space}. Pass the first value "
            f"that {advice}."
        )
    spaces, timesteps = adapter.info(agent).spaces, [Timestep(observation, mask, 0.0)]
    controls = Controls(action_space, spaces.actions)
    if mask is not None and len(flat_mask(mask)) != sum(controls.branches):
        raise ValueError(
            f"The mask does not fit the space {action_space}. Pass info.get('action_mask')."
        )
    masks = [] if mask is None else action_tiles(controls, timesteps)
    return Picture(png_of(sensor_tiles(spaces, timesteps) + masks))


def watch(
    env: Any,
    policy: Any = None,
    *,
    agent: Agent | None = None,
    seed: int | None = None,
    max_steps: int = 200,
    fps: float = RENDER_FPS,
) -> Animation:
    """Reset the env, play one agent's episode, and animate its sensors, actions and rewards.

    The statistics of `VecNormalize` and of Gymnasium's normalizing wrappers do not change.

    Args:
        env: Any unity_gym env except `Simulation`. It may be inside wrappers.
        policy: What controls the agents. It is a function from a `PolicyBatch` to its actions, such
            as `trainer.policy()` or an `OnnxPolicy`, or a Stable-Baselines3 model, which then acts
            deterministically. A dict gives one for each behavior or team. Agents without a policy
            take random actions that their masks allow.
        agent: The row, name or slot of the agent to follow. The default is the first.
        seed: The seed of the reset and of the random actions.
        max_steps: The animation stops after this many steps, if the episode has not ended.
        fps: How many steps the animation shows in a second.

    Returns:
        An animation, which a notebook displays.

    Raises:
        TypeError: `env` is not a unity_gym env, or a policy is not a function or a model.
        ValueError: The agent never requests a decision, a policy returns the wrong shape, a key of
            the dict names no behavior and agents acted at random, or `max_steps` or `fps` is not
            positive.
    """
    if not (max_steps >= 1 and fps > 0):
        raise ValueError(f"max_steps and fps must be positive, not {max_steps} and {fps}.")
    rollout = Rollout(adapter_for(env), agent, policy, seed)
    timesteps = rollout.timesteps
    while not timesteps[-1].end and len(timesteps) <= max_steps:
        rollout.step()
    rollout.policies.check_names()
    tiles = sensor_tiles(rollout.spaces, timesteps) + action_tiles(rollout.controls, timesteps)
    tiles.append(reward_tile(timesteps))
    rewards = tuple(timestep.reward for timestep in timesteps[1:])
    gif = gif_of(tiles, len(timesteps), fps)
    return Animation(gif, rewards, timesteps[-1].end or "stopped at max_steps")


def _write(path: str | os.PathLike[str], suffix: str, data: bytes) -> None:
    if Path(path).suffix.lower() != suffix:
        raise ValueError(f"The file's name must end with {suffix}, and {str(path)!r} does not.")
    write_atomic(path, [data])

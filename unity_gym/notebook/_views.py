"""An observation as a picture, and an episode as an animation."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unity_gym._envs.base import Agent
from unity_gym._envs.rendering import RENDER_FPS
from unity_gym._files import write_atomic
from unity_gym._gif import gif_bytes
from unity_gym.notebook._adapters import adapter_for, fits
from unity_gym.notebook._controls import Controls, flat_mask
from unity_gym.notebook._rollout import Rollout, Timestep
from unity_gym.notebook._sheet import Tile, frames
from unity_gym.notebook._tiles import action_tiles, brief, reward_tile, sensor_tiles


@dataclass(frozen=True)
class Picture:
    """What `show` returns. It displays itself in a notebook."""

    png: bytes = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a `.png` file."""
        _write(path, ".png", self.png)

    def _repr_png_(self) -> bytes:
        return self.png


@dataclass(frozen=True, repr=False)
class Animation:
    """What `watch` returns. It displays itself in a notebook, and does not hold the env.

    Attributes:
        rewards: One for each step.
        ending: `"terminated"`, `"truncated"`, or `"stopped at max_steps"`.
    """

    gif: bytes
    rewards: tuple[float, ...]
    ending: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a `.gif` file."""
        _write(path, ".gif", self.gif)

    def __repr__(self) -> str:
        return f"Return {brief(sum(self.rewards))} at step {len(self.rewards)}, {self.ending}"

    def _repr_html_(self) -> str:
        source = f"data:image/gif;base64,{base64.b64encode(self.gif).decode()}"
        return f'<img src="{source}" alt="An episode" style="max-width: 100%"><p>{self!r}</p>'


def show(env: Any, observation: Any, mask: Any = None, *, agent: Agent | None = None) -> Picture:
    """Draw each sensor of an observation, and the mask if one is given. The env is not stepped.

    Pass the observation as the env returned it, and `info["action_mask"]` or `action_masks()`.
    `agent` is a vector env's row or a PettingZoo name; the default is the first, or in an AEC env
    the one whose turn it is. For a `UnityAsyncEnv`, pass what `recv` returned, and a slot.
    """
    adapter = adapter_for(env)
    agent, observation, mask = adapter.select(adapter.checked(agent), observation, mask)
    observation_space, action_space = adapter.spaces(agent)
    if not fits(observation_space, observation):
        raise ValueError(
            f"That is no observation of {observation_space}. reset() and step() return it first, "
            "as in `observation, info = env.reset()`."
        )
    spaces, timesteps = adapter.info(agent).spaces, [Timestep(observation, mask, 0.0)]
    controls = Controls(action_space, spaces.actions)
    if mask is not None and len(flat_mask(mask)) != sum(controls.branches):
        raise ValueError(f"That is no mask for {action_space}: pass info['action_mask'].")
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

    Args:
        policy: Controls every agent: a function of a `PolicyBatch`, a Stable-Baselines3 model,
            which acts deterministically, or a dict of those by behavior, as for `policies=`.
            Agents without one take random allowed actions.
        agent: The row, name or slot to follow; by default the first.
        seed: For the reset and the random actions.
        max_steps: Where to stop if the episode has not ended.
    """
    if not (max_steps >= 1 and fps > 0):
        raise ValueError(f"max_steps and fps must be positive, not {max_steps} and {fps}.")
    rollout = Rollout(adapter_for(env), agent, policy, seed)
    timesteps = rollout.timesteps
    while not timesteps[-1].end and len(timesteps) <= max_steps:
        rollout.step()
    spaces = rollout.spaces
    controls = Controls(rollout.action_space, spaces.actions)
    tiles = [
        *sensor_tiles(spaces, timesteps),
        *action_tiles(controls, timesteps),
        reward_tile(timesteps),
    ]
    pictures = _in_one_palette(list(frames(tiles, range(len(timesteps)))))
    pictures += pictures[-1:] * round(fps)  # a second's pause on the last frame, before it loops
    rewards = tuple(timestep.reward for timestep in timesteps[1:])
    return Animation(gif_bytes(pictures, fps), rewards, timesteps[-1].end or "stopped at max_steps")


def png_of(tiles: Sequence[Tile]) -> bytes:
    """Return the last timestep of the tiles as a PNG."""
    file = io.BytesIO()
    Image.fromarray(next(frames(tiles, [-1]))).save(file, "PNG")
    return file.getvalue()


def _in_one_palette(pictures: list[NDArray[np.uint8]]) -> list[NDArray[np.uint8]]:
    """Keep what stands still the same colour in every frame, so that a GIF stores it once."""
    sample = Image.fromarray(np.concatenate([*pictures[:: len(pictures) // 8 + 1], pictures[-1]]))
    palette = sample.quantize(255, Image.Quantize.FASTOCTREE)
    images = (
        Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in pictures
    )
    return [np.asarray(image.convert("RGB")) for image in images]


def _write(path: str | os.PathLike[str], suffix: str, data: bytes) -> None:
    if Path(path).suffix.lower() != suffix:
        raise ValueError(f"This is a {suffix} file, so its name must end that way: {str(path)!r}.")
    write_atomic(path, [data])

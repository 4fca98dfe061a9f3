"""Episodes as a file in the current format."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unity_gym import _schema as schema
from unity_gym._files import write_atomic
from unity_gym._options import checked_choice
from unity_gym._specs import BehaviorSpec, SensorSpec
from unity_gym.demos._checks import CheckedEpisode, checked
from unity_gym.demos._container import delimited, head_and_tail
from unity_gym.demos._demo import Alignment, Demo, action_lag

_PROPERTIES_BY_RANK = {1: [1], 2: [4, 1], 3: [1, 2, 2]}  # a vector's, a buffer's and a camera's


def write(
    path: str | os.PathLike[str],
    demo: Demo,
    alignment: Alignment = "recorder",
    *,
    float_image_order: Literal["hwc", "chw"] = "chw",
) -> None:
    """Write a `.demo` file, which `read` gives back equal under the same alignment.

    The file appears whole or not at all, so one that was there survives any failure.

    Args:
        path: The file. Missing folders are made.
        demo: Its numbers are stored as float32, and its uint8 images as PNG.
        alignment: `"trainer"` for Unity's trainer. See `read`.
        float_image_order: The order of float images' values. Their shape is always channel first.

    Raises:
        ValueError: An episode does not fit the demo's spaces, or no file can hold those.
    """
    lag = action_lag(alignment)
    checked_choice("float_image_order", float_image_order, "hwc", "chw")
    behavior, episodes = checked(demo)
    write_atomic(path, _pieces(Path(path).stem, behavior, episodes, lag, float_image_order))


def _pieces(
    name: str, behavior: BehaviorSpec, episodes: list[CheckedEpisode], lag: int, order: str
) -> Iterator[bytes]:
    head, tail = head_and_tail(
        name,
        records=sum(len(episode.rewards) + 1 for episode in episodes),
        episode_ends=sum(episode.terminated or episode.truncated for episode in episodes),
        reward=sum(float((episode.rewards - episode.group_rewards).sum()) for episode in episodes),
    )
    spec = behavior.actions
    brain = schema.DemoBrain(
        brain_name=behavior.key,
        action_spec={
            "num_continuous": spec.continuous,
            "num_branches": len(spec.branches),
            "branch_sizes": spec.branches,
        },
        floats_are_channels_first=order == "chw",
    )
    yield head + delimited(brain)
    for number, episode in enumerate(episodes, 1):
        steps = len(episode.rewards)
        for row in range(steps + 1):
            # An id for each episode keeps an unfinished one apart from the next.
            pair = schema.DemoPair(info={"id": number, **_outcome(episode, row)})
            for sensor, values in zip(behavior.sensors, episode.observations, strict=True):
                pair.info.observations.add(**_observation(sensor, values[row], order))
            # As in Unity's own files for its trainer, the last record has no action.
            if lag or row < steps or number < len(episodes):
                pair.action.MergeFrom(_action(episode, row - lag))
            yield delimited(pair)
    yield tail


def _outcome(episode: CheckedEpisode, row: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if row:
        fields["group_reward"] = float(episode.group_rewards[row - 1])
        fields["reward"] = float(episode.rewards[row - 1]) - fields["group_reward"]
    if row < len(episode.rewards):
        fields["action_mask"] = (~episode.masks[row]).tobytes()
    else:
        fields["done"] = episode.terminated or episode.truncated
        fields["max_step_reached"] = episode.truncated
    return fields


def _action(episode: CheckedEpisode, step: int) -> Any:
    """Return the message of a step's action, which is zeros outside the episode."""
    continuous, discrete = (
        rows[step] if 0 <= step < len(rows) else np.zeros_like(rows[0])
        for rows in (episode.actions.continuous, episode.actions.discrete)
    )
    return schema.AgentAction(continuous=_packed(continuous), discrete=discrete.tolist())


def _observation(sensor: SensorSpec, values: NDArray[Any], order: str) -> dict[str, Any]:
    declared = values.transpose(2, 0, 1) if values.ndim == 3 else values
    fields = {
        "name": sensor.name,
        "shape": declared.shape,
        "dimension_properties": _PROPERTIES_BY_RANK[values.ndim],
    }
    if sensor.dtype == np.uint8:
        return {**fields, **_compressed(values)}
    return {**fields, "float_data": {"data": _packed(declared if order == "chw" else values)}}


def _compressed(pixels: NDArray[np.uint8]) -> dict[str, Any]:
    """Return the fields of an image: an RGB PNG for every three channels, end to end."""
    channels = pixels.shape[2]
    mapping = [0, 0, 0] if channels == 1 else [*range(channels), *[-1] * (-channels % 3)]
    files = io.BytesIO()
    for first in range(0, len(mapping), 3):
        Image.fromarray(pixels[..., mapping[first : first + 3]]).save(files, "PNG")
    return {
        "compression_type": schema.PNG,
        "compressed_data": files.getvalue(),
        "channel_mapping": mapping,
    }


def _packed(floats: NDArray[Any]) -> bytes:
    return floats.astype("<f4", copy=False).tobytes()

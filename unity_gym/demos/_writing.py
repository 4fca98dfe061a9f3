"""Writes episodes as a `.demo` file in Unity's current format."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unity_gym import _schema as schema
from unity_gym._checks import checked_choice
from unity_gym._files import safe_file_name, write_atomic
from unity_gym._specs import BehaviorSpec, SensorSpec
from unity_gym.demos._checks import CheckedEpisode, checked
from unity_gym.demos._container import delimited, head_and_tail
from unity_gym.demos._demo import Alignment, Demo, ImageOrder, action_lag

_PROPERTIES_BY_RANK = {1: [1], 2: [4, 1], 3: [2, 2, 1]}  # a vector's, a buffer's and a camera's


class _Orders(NamedTuple):
    """The order of an image's declared shape, and the order of a float image's values."""

    shape: ImageOrder
    floats: ImageOrder


def write(
    path: str | os.PathLike[str],
    demo: Demo,
    alignment: Alignment = "recorder",
    *,
    float_image_order: Literal["hwc", "chw"] = "chw",
    image_shape_order: Literal["hwc", "chw"] | None = None,
) -> None:
    """Write a demonstration as a `.demo` file.

    `read` with the same `alignment` returns the same episodes. If writing fails, a file that is
    already at `path` is not changed.

    Args:
        path: The file to write. Missing folders are created.
        demo: The demonstration. Its numbers are stored as float32, and its uint8 images as PNG.
        alignment: Pass `"trainer"` if the file is for Unity's trainer. See `read`.
        float_image_order: The order in which the values of float images are stored. It is used
            only if `image_shape_order` is `"chw"`. Otherwise the order is `"hwc"`.
        image_shape_order: `"hwc"` for a game with an ML-Agents package before version 3, and
            `"chw"` for a later one. The default is `demo.image_shape_order`.

    Raises:
        ValueError: An episode does not fit the demo's spaces, or a `.demo` file cannot store
            those spaces.
    """
    lag = action_lag(alignment)
    checked_choice("float_image_order", float_image_order, "hwc", "chw")
    shape_order = demo.image_shape_order if image_shape_order is None else image_shape_order
    checked_choice("image_shape_order", shape_order, "hwc", "chw")
    orders = _Orders(shape_order, float_image_order if shape_order == "chw" else "hwc")
    behavior, episodes = checked(demo)
    write_atomic(path, _pieces(Path(path).stem, behavior, episodes, lag, orders))


def write_each(
    path: str | os.PathLike[str], demos: Mapping[str, Demo], alignment: Alignment
) -> dict[str, Path]:
    """Write one behavior's demo to `path`, or several beside it. Return each behavior's file."""
    files = dict.fromkeys(demos, given := Path(path))
    if len(demos) > 1:
        taken: set[str] = set()
        for name in demos:
            word = safe_file_name(name, 50)
            while word.casefold() in taken:  # a file system may ignore case
                word += "_"
            taken.add(word.casefold())
            files[name] = given.with_name(f"{given.stem}-{word}{given.suffix}")
    for name, file in files.items():
        write(file, demos[name], alignment)
    return files


def _pieces(
    name: str, behavior: BehaviorSpec, episodes: list[CheckedEpisode], lag: int, orders: _Orders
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
        floats_are_channels_first=orders.floats == "chw",
        floats_are_channels_last=orders.floats == "hwc",
    )
    yield head + delimited(brain)
    for number, episode in enumerate(episodes, 1):
        steps = len(episode.rewards)
        for row in range(steps + 1):
            # An id for each episode keeps an unfinished one apart from the next.
            pair = schema.DemoPair(info={"id": number, **_outcome(episode, row)})
            for sensor, values in zip(behavior.sensors, episode.observations, strict=True):
                pair.info.observations.add(**_observation(sensor, values[row], orders))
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


def _observation(sensor: SensorSpec, values: NDArray[Any], orders: _Orders) -> dict[str, Any]:
    declared, properties = values, _PROPERTIES_BY_RANK[values.ndim]
    if values.ndim == 3 and orders.shape == "chw":
        declared, properties = values.transpose(2, 0, 1), properties[::-1]
    fields = {"name": sensor.name, "shape": declared.shape, "dimension_properties": properties}
    if sensor.dtype == np.uint8:
        return {**fields, **_compressed(values)}
    stored = declared if orders.floats == "chw" else values
    return {**fields, "float_data": {"data": _packed(stored)}}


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

"""A demo's sensors and actions, matched with those of a scene."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec, all_sensors
from unity_gym.demos._checks import CheckedEpisode, checked
from unity_gym.demos._demo import Demo
from unity_gym.errors import DemoError


class _MismatchError(Exception):
    """What differs, in a sentence."""


def matched(demo: Demo, scene: BehaviorSpec, source: str) -> list[CheckedEpisode]:
    """Return the episodes with just the scene's sensors, or raise `DemoError` about `source`."""
    if not demo.episodes:
        raise DemoError(f"{source} has no steps. Record it again.")
    recorded, episodes = checked(demo)
    try:
        pairs = list(zip(_counterparts(recorded.sensors, scene), scene.sensors, strict=True))
        _check_actions(recorded.actions, scene.actions, episodes)
        return [
            replace(
                episode,
                observations=tuple(
                    _as_sensor(episode.observations[own.position], sensor) for own, sensor in pairs
                ),
            )
            for episode in episodes
        ]
    except _MismatchError as error:
        raise DemoError(
            f"{source} does not fit the behavior {scene.name!r}. {error} Record it in this scene."
        ) from None


def _counterparts(recorded: Sequence[SensorSpec], scene: BehaviorSpec) -> list[SensorSpec]:
    """Return the demo's sensor for each that the scene decodes."""
    every = all_sensors(scene)
    # If a demo has only one sensor, it has no name.
    by_key = {sensor.key: sensor for sensor in recorded} if len(recorded) > 1 else {}
    if by_key.keys() <= {s.key for s in every} and all(s.key in by_key for s in scene.sensors):
        return [by_key[sensor.key] for sensor in scene.sensors]
    # Names may differ between the agents of one behavior, and then Unity uses the order.
    for sensors in (every, scene.sensors):
        if len(sensors) == len(recorded):
            in_order = {sensor.key: own for sensor, own in zip(sensors, recorded, strict=True)}
            if all(by_key.get(s.key, own) is own for s in every for own in [in_order.get(s.key)]):
                return [in_order[sensor.key] for sensor in scene.sensors]
    raise _MismatchError(
        f"Its sensors are {_listed(recorded, bool(by_key))}, and the scene's are {_listed(every)}."
    )


def _listed(sensors: Sequence[SensorSpec], has_names: bool = True) -> str:
    words = [f"{s.key!r} {s.shape}" if has_names else f"one of shape {s.shape}" for s in sensors]
    return ", ".join(words) or "none"


def _as_sensor(values: NDArray[Any], sensor: SensorSpec) -> NDArray[Any]:
    """Return the values as the scene sends them. An image may be compressed in only one of them."""
    if values.shape[1:] != sensor.shape or sensor.states:
        raise _MismatchError(
            f"The sensor {sensor.key!r} has the shape {values.shape[1:]} in the demo, and "
            f"{sensor.shape} in the scene ({sensor.kind})."
        )
    if values.dtype == sensor.dtype:
        return values
    if values.dtype == np.uint8:
        return values.astype(np.float32) / np.float32(255)
    if not ((values >= 0) & (values <= 1)).all():
        raise _MismatchError(
            f"The sensor {sensor.key!r} is an image in the scene, and has values outside 0 to 1 "
            "in the demo."
        )
    pixels: NDArray[np.uint8] = np.rint(values * 255).astype(np.uint8)
    return pixels


def _check_actions(recorded: ActionSpec, scene: ActionSpec, episodes: list[CheckedEpisode]) -> None:
    if recorded.continuous != scene.continuous:
        raise _MismatchError(
            f"It has {recorded.continuous} continuous actions, but the scene has "
            f"{scene.continuous}."
        )
    if recorded.branches != scene.branches:
        raise _MismatchError(
            f"Its discrete branches are {list(recorded.branches)}, and the scene's are "
            f"{list(scene.branches)}."
        )
    for number, episode in enumerate(episodes):
        choices = episode.actions.discrete
        for step, branch in np.argwhere((choices < 0) | (choices >= np.array(scene.branches))):
            raise _MismatchError(
                f"Step {step} of episode {number} chooses {choices[step, branch]} in branch "
                f"{branch}, which has {scene.branches[branch]} choices."
            )

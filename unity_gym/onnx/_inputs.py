"""From Unity's sensors to what a policy's network takes, as nodes of a graph."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecNormalize

from unity_gym._spaces import BehaviorSpaces
from unity_gym.onnx._barracuda import add_entity_transpose
from unity_gym.onnx._graph import Graph
from unity_gym.onnx._model import input_name, input_shape
from unity_gym.onnx._preprocessing import Preprocessing
from unity_gym.sb3._model_env import by_key
from unity_gym.sb3._spaces import MASK_KEY, OBSERVATION_KEY, VecMaskObservation


def add_observations(
    graph: Graph, preprocessing: Preprocessing, policy: Any, for_barracuda: bool
) -> str | dict[str, str]:
    """Declare the sensors and masks as inputs, and return the policy's preprocessed observation."""
    behavior = preprocessing.env_spaces.behavior
    for sensor in sorted(behavior.sensors + behavior.skipped_sensors, key=lambda s: s.position):
        graph.input(input_name(sensor), input_shape(sensor))
    if behavior.actions.branches:
        graph.input("action_masks", [sum(behavior.actions.branches)])
    inputs = [
        add_entity_transpose(graph, input_name(sensor), sensor.shape)
        if for_barracuda and len(sensor.shape) == 2 and all(sensor.shape)
        else input_name(sensor)
        for sensor in behavior.sensors
    ]
    given = _env_observations(graph, preprocessing.env_spaces, inputs)
    values = {MASK_KEY: "action_masks"} if preprocessing.has_masks else {}
    for env_key, space in by_key(preprocessing.env_spaces.observations.space).items():
        # The graph keeps an image channel-first for as long as it can, whatever Python did.
        key, value, channels_last = env_key, given[env_key], len(space.shape) == 3
        for wrapper in preprocessing.wrappers:
            if isinstance(wrapper, VecMaskObservation):
                key = key or OBSERVATION_KEY
            elif isinstance(wrapper, VecNormalize):
                value = _normalized(graph, value, wrapper, key, channels_last)
            elif not wrapper.skip and (not key or key in wrapper.image_space_keys):
                channels_last = False
        taken = by_key(policy.observation_space)[key]
        if channels_last and taken.shape == space.shape:
            value = graph.channels_last(value)
        if policy.normalize_images and is_image_space(taken):
            value = graph.op("Div", value, 255)
        values[key] = value
    return values if isinstance(policy.observation_space, spaces.Dict) else values[""]


def _env_observations(
    graph: Graph, env_spaces: BehaviorSpaces, inputs: list[str]
) -> dict[str, str]:
    sensors = env_spaces.observations.sensors
    if env_spaces.observations.is_flat:
        rows = []
        for sensor, name in zip(sensors, inputs, strict=True):
            if len(sensor.shape) > 1 and not all(sensor.shape):
                continue  # it adds nothing, and an empty batch does not tell its rows
            value = graph.channels_last(name) if len(sensor.shape) == 3 else name
            rows.append(value if len(sensor.shape) == 1 else graph.flat(value))
        return {"": graph.concat(rows)}
    # The space cannot tell which sensors stay uint8: VecNormalize rewrites a Dict's in place.
    nothing = tuple(np.empty((0, *sensor.shape), sensor.dtype) for sensor in sensors)
    given = by_key(env_spaces.observations.batch(nothing, 0))
    names = {s.key if len(sensors) > 1 else "": n for s, n in zip(sensors, inputs, strict=True)}
    return {
        key: graph.op("Mul", names[key], 255) if part.dtype == np.uint8 else names[key]
        for key, part in given.items()
    }


def _normalized(graph: Graph, value: str, wrapper: VecNormalize, key: str, transpose: bool) -> str:
    if not wrapper.norm_obs or key not in by_key(wrapper.obs_rms):
        return value
    running = by_key(wrapper.obs_rms)[key]
    mean, deviation = running.mean, np.sqrt(running.var + wrapper.epsilon)
    if transpose:
        mean, deviation = mean.transpose(2, 0, 1), deviation.transpose(2, 0, 1)
    # In two parts: a tiny deviation would magnify what float32 drops from the mean.
    rounded = mean.astype(np.float32)
    centered = graph.op("Sub", graph.op("Sub", value, rounded), mean - rounded)
    return graph.clip(graph.op("Div", centered, deviation), -wrapper.clip_obs, wrapper.clip_obs)

"""From Unity's sensors to what a policy's network takes, as nodes of a graph."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecNormalize

from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._export.inputs import add_inputs
from unity_gym.onnx._export.sb3_wrappers import Preprocessing
from unity_gym.sb3._backend.model_env import by_key
from unity_gym.sb3._spaces import MASK_KEY, OBSERVATION_KEY, VecMaskObservation


def add_observations(
    graph: Graph, preprocessing: Preprocessing, policy: Any, package: str
) -> str | dict[str, str]:
    """Declare the sensors and masks as inputs, and return the policy's preprocessed observation."""
    given = add_inputs(graph, preprocessing.env_spaces, package)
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

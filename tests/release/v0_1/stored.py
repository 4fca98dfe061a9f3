"""What `make_files.py` and the tests of the stored files share."""

import dataclasses
import enum
import functools
import json
import pickle
import uuid
import zlib
from collections.abc import Mapping
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo

from unity_gym import side_channels

FILES = Path(__file__).parent / "files"
CHANNEL_ID = uuid.UUID(int=7)
SAMPLERS = [
    side_channels.UniformSampler(0.1, 0.4, seed=5),
    side_channels.GaussianSampler(0.3, 0.1),
    side_channels.MultiRangeSampler([(0.0, 0.1), (0.3, 0.4)]),
]
# With no camera, the models and the pickles are small.
TEAMS_OPTIONS = {
    "sensors": ["coin", "runners", "score"],
    "flatten_observations": True,
    "flatten_branches": True,
}


def sending_channels():
    """Return a new one of each channel that can send, and a function that queues a message."""
    return [
        (
            side_channels.EngineConfigurationChannel(),
            lambda channel: channel.set_configuration_parameters(time_scale=3.0),
        ),
        (
            side_channels.EnvironmentParametersChannel(),
            lambda channel: channel.set_float_parameter("gravity", 4.5),
        ),
        (
            side_channels.FloatPropertiesChannel(CHANNEL_ID),
            lambda channel: channel.set_property("wind", 2.5),
        ),
        (
            side_channels.RawBytesChannel(CHANNEL_ID),
            lambda channel: channel.send_raw_data(b"hello"),
        ),
    ]


def public_state(value):
    """Return a value as JSON data, with the class and the public attributes of each object."""
    name = type(value).__name__
    if isinstance(value, enum.Enum):
        return {"class": name, "name": value.name, "value": value.value}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return {"dtype": value.dtype.name, "shape": list(value.shape), "values": value.tolist()}
    if isinstance(value, bytes | bytearray):
        return {"class": name, "length": len(value), "crc32": zlib.crc32(value)}
    if isinstance(value, np.dtype | uuid.UUID | gymnasium.Space):
        return str(value)
    if isinstance(value, BaseException):
        return {"class": name, "message": str(value)}
    if isinstance(value, Mapping):
        return {"items": [[key, public_state(item)] for key, item in value.items()]}
    if type(value) in (list, tuple):
        return [public_state(item) for item in value]
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = value._fields if isinstance(value, tuple) else vars(value)
    public = {key: public_state(getattr(value, key)) for key in names if not key.startswith("_")}
    return {"class": name, **public}


def assert_holds(actual, expected, where="value"):
    """Compare two results of `public_state`. Today's objects can have more attributes."""
    if isinstance(expected, dict):
        assert actual.keys() >= expected.keys(), where
        for key in expected:
            assert_holds(actual[key], expected[key], f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), where
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert actual == expected, where


def first_step(env):
    """Return the first observation of any env, and what follows one action, as a flat list."""
    if isinstance(env, pettingzoo.AECEnv):
        env.reset()
        first = env.last()[0]
        env.step(fixed_action(env.action_space(env.agent_selection)))
        return flat_values([first, env.last()[:2]])
    first = env.reset()
    first = first[0] if isinstance(first, tuple) else first
    if isinstance(env, pettingzoo.ParallelEnv):
        action = {agent: fixed_action(env.action_space(agent)) for agent in env.agents}
    elif hasattr(env, "action_spaces"):  # RLlib
        action = {agent: fixed_action(env.action_spaces[agent]) for agent in first}
    elif hasattr(env, "env_method"):  # Stable-Baselines3
        action = np.stack([fixed_action(env.action_space)] * env.num_envs)
    else:
        action = fixed_action(env.action_space)
    return flat_values([first, env.step(action)[:2]])


def fixed_action(space):
    return np.ones(space.shape, space.dtype)


def flat_values(value):
    if isinstance(value, Mapping):
        return flat_values([value[key] for key in sorted(value)])
    if isinstance(value, list | tuple):
        return [number for item in value for number in flat_values(item)]
    return np.ravel(value).tolist()


class _Unpickler(pickle.Unpickler):
    """Finds each model in `FILES`. The pickles say that it is in `/models`."""

    def find_class(self, module, name):
        if (module, name) == ("pathlib", "PosixPath"):
            return lambda *parts: FILES / Path(*parts).relative_to("/models")
        return super().find_class(module, name)


def load(name):
    with (FILES / f"{name}.pickle").open("rb") as file:
        return _Unpickler(file).load()


@functools.cache
def expected():
    """Return what the release itself saw in the stored files."""
    return json.loads((FILES / "expected.json").read_text(encoding="utf-8"))

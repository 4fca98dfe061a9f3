"""Demos of every kind of sensor and action, and files put together record by record."""

import numpy as np
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from tests.scripted import floats
from unity_gym import _schema as schema
from unity_gym import demos
from unity_gym.demos._container import delimited


def vector(*shape):
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


CONTINUOUS = spaces.Box(-1, 1, (2,), np.float32)
BRANCHES = spaces.MultiDiscrete([3, 2])
HYBRID = spaces.Dict(continuous=CONTINUOUS, discrete=BRANCHES)
EVERY_SENSOR = spaces.Dict(
    [
        ("vector", vector(3)),
        ("rgb", image(32, 40, 3)),
        ("gray", image(3, 2, 1)),
        ("stack", image(2, 3, 5)),
        ("grid", vector(2, 3, 4)),
        ("entities", vector(2, 3)),
    ]
)
ENDINGS = [(True, False), (False, False), (False, True), (False, False)]


def counted(space, rows, start):
    """Return a batch of varied values. No generator is used, so they never change."""
    if isinstance(space, spaces.Dict):
        return {key: counted(part, rows, start) for key, part in space.items()}
    numbers = start + 7 * np.arange(rows * int(np.prod(space.shape))).reshape(rows, *space.shape)
    if isinstance(space, spaces.Box):
        return (numbers % 256 if space.dtype == np.uint8 else numbers % 17 / 8 - 1).astype(
            space.dtype
        )
    return numbers % (space.n if isinstance(space, spaces.Discrete) else space.nvec)


def sample_demo(observation_space=EVERY_SENSOR, action_space=HYBRID, choices=5):
    episodes = [
        demos.Episode(
            counted(observation_space, steps + 1, steps),
            counted(action_space, steps, steps),
            np.arange(steps) + 0.75,
            *ending,
            action_masks=counted(spaces.MultiDiscrete([3] * choices), steps, 1) > 0
            if choices
            else None,
            group_rewards=np.full(steps, 0.25),
        )
        for steps, ending in enumerate(ENDINGS, 1)
    ]
    return demos.Demo("My Agent?team=1", observation_space, action_space, episodes)


def assert_equal(demo, other):
    assert demo.behavior_name == other.behavior_name
    assert repr(demo.observation_space) == repr(other.observation_space)  # the keys' order too
    assert demo.action_space == other.action_space
    assert len(demo.episodes) == len(other.episodes)
    for episode, twin in zip(demo.episodes, other.episodes, strict=True):
        for name, value in vars(episode).items():
            assert data_equivalence(value, getattr(twin, name), exact=True), name


def pair(sees, action, **info):
    """A record with one float, and one discrete action in the old field or several in the new."""
    if isinstance(action, list):
        stored = {"discrete": action}
    else:
        stored = {"vector_actions": np.float32(action).tobytes()}
    return schema.DemoPair(info={"observations": [floats([sees])], **info}, action=stored)


def bare(sees, action, **info):
    """The same as toolkits up to 0.11 store it."""
    return schema.OldAgentInfo(
        stacked_vector_observation=np.float32(sees).tobytes(),
        stored_vector_actions=np.float32(action).tobytes(),
        **info,
    )


BRAIN = schema.DemoBrain(brain_name="Agent", action_sizes=[9])
BARE_BRAIN = schema.OLD_BRAIN_PARAMETERS[6](
    brain_name="Agent",
    vector_observation_size=1,
    num_stacked_vector_observations=1,
    vector_action_size=[9],
)


def file_of(records, brain=BRAIN, closed=True):
    """Return the bytes that Unity's recorder would leave."""
    counts = {"records": len(records), "episodes": 1} if closed else {}
    meta = schema.DemoMeta(api_version=1, name="Test", **counts)
    body = b"".join(map(delimited, [brain, *records]))
    return delimited(meta).ljust(33, b"\0") + body + meta.SerializeToString() * closed

"""The wrapper with Gym's four-part step."""

import itertools

import numpy as np
import pytest
from gymnasium import spaces

from tests.connection.protocol.handshake import png
from tests.scripted import asks, ends, floats
from unity_gym.compat.gym_unity import UnityGymException, UnityToGymWrapper
from unity_gym.compat.mlagents_envs.environment import UnityEnvironment
from unity_gym.errors import UnityWarning


def wrapped(**arguments):
    return UnityToGymWrapper(UnityEnvironment("scene", no_graphics=True), **arguments)


def test_an_episode_has_four_parts_and_ends_once(scripted):
    episode = [[asks(0, 1.0)], [], [asks(0, 2.0, 0.5)], [ends(0, 3.0, 4), asks(0, 9.0)]]
    script = scripted([[asks(0)], [asks(0)], *episode, [ends(0)], [asks(0, 5.0)]])
    with wrapped() as env:
        assert env.action_space == spaces.Box(-1, 1, (1,))
        assert env.reset() == [1]
        assert env.step([0.5])[:3] == ([2], 0.5, False)
        observation, reward, done, info = env.step([-0.5])
        assert (observation, reward, done, info["step"].interrupted) == ([3], 4, True, [False])
        with pytest.raises(UnityGymException, match="Call reset"):
            env.step([0])
        assert env.reset() == [5]
    assert [sent for sent in script.sent() if sent and sent != "reset"] == [[[0.5]], [[-0.5]]]
    assert script.players[0].closed


@pytest.mark.parametrize(
    ("branches", "flatten", "space", "action", "sent"),
    [
        ((3,), False, spaces.Discrete(3), 2, [2]),
        ((3, 2), False, spaces.MultiDiscrete([3, 2]), [2, 1], [2, 1]),
        ((3, 2), True, spaces.Discrete(6), np.int64(3), [1, 1]),
    ],
)
def test_discrete_actions(scripted, branches, flatten, space, action, sent):
    script = scripted(itertools.repeat([asks(0)]), continuous=0, branches=branches)
    env = wrapped(flatten_branched=flatten)
    env.step(action)
    assert (env.action_space, script.sent()[-1]) == (space, [sent])


def test_images_come_first_with_every_level_and_vectors_are_joined(scripted):
    pixels = np.arange(256, dtype=np.uint8).repeat(3).reshape(8, 32, 3)
    sensors = [floats([1], "a"), png(pixels, shape=(3, 8, 32), name="eye"), floats([2, 3], "z")]
    scripted(itertools.repeat([asks(0, sensors)]))
    env = wrapped(uint8_visual=True, allow_multiple_obs=True)
    image, vector = observation = env.reset()
    np.testing.assert_array_equal(image, pixels.transpose(2, 0, 1), strict=True)
    assert (vector.tolist(), env.render() is image) == ([1, 2, 3], True)
    assert observation in env.observation_space
    with pytest.warns(UnityWarning, match="leaves out some of the sensors"):
        env = wrapped()
    assert env.reset() in env.observation_space == spaces.Box(0, 1, (3, 8, 32))


@pytest.mark.parametrize(
    ("tick", "actions", "cause"),
    [
        ([asks(0), asks(1)], {}, "one agent, and the scene has 2"),
        ([asks(0), asks(1, key="B")], {}, "one behavior"),
        ([asks(0)], {"branches": (2,)}, "continuous or discrete"),
    ],
)
def test_a_scene_that_does_not_fit_is_refused(scripted, tick, actions, cause):
    scripted(itertools.repeat(tick), **actions)
    with pytest.raises(UnityGymException, match=cause):
        wrapped()


def test_an_action_can_be_a_tensor_that_requires_grad(scripted):
    torch = pytest.importorskip("torch")
    script = scripted(itertools.repeat([asks(0)]))
    with wrapped() as env:
        env.step(torch.tensor([0.5], requires_grad=True))
    assert script.sent()[-1] == [[0.5]]

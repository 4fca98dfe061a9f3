"""Spaces, masks and the checks on actions, as an env shows them."""

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal

from tests.connection.protocol.handshake import noise, png
from tests.scripted import asks, floats
from unity_gym import UnityEnv
from unity_gym.errors import SceneError

PICTURE = noise(4, 6, 3)
SENSORS = [png(PICTURE, shape=(3, 4, 6), name="z eye"), floats([[1, 2], [3, 4]], "a.buffer")]
BOX = spaces.Box(-1, 1, (2,), np.float32)


@pytest.fixture
def make(scripted):
    def build(sees=0.0, continuous=2, branches=(), forbidden=(), **options):
        report = asks(0, sees, forbidden=forbidden)
        script = scripted([[report]] * 40, continuous=continuous, branches=branches)
        env = UnityEnv("scene", **options)
        return env, script, *env.reset()

    return build


def test_several_sensors_are_a_dict_in_wire_order(make):
    env, _, observation, _ = make(SENSORS)
    assert list(env.observation_space.items()) == [
        ("z eye", spaces.Box(0, 255, (4, 6, 3), np.uint8)),
        ("a_buffer", spaces.Box(-np.inf, np.inf, (2, 2), np.float32)),
    ]
    assert_array_equal(observation["z eye"], PICTURE, strict=True)
    assert all(array.flags.writeable for array in observation.values())


def test_flattened_observations_have_pixels_from_0_to_1(make):
    env, _, observation, _ = make(SENSORS, flatten_observations=True)
    expected = np.float32([*(PICTURE.ravel() / np.float32(255)), 1, 2, 3, 4])
    assert_array_equal(observation, expected, strict=True)
    assert env.observation_space.high.tolist() == [1] * 72 + [np.inf] * 4


def test_one_chosen_sensor_is_a_box_and_an_unknown_one_is_an_error(make):
    assert make(SENSORS, sensors=["a.buffer"])[2].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match=r"No sensor is called 'ear'.*\['z eye', 'a_buffer'\]"):
        make(SENSORS, sensors=["ear"])


@pytest.mark.parametrize(
    ("scene", "space", "action", "arrives"),
    [
        ({}, BOX, [0.5, -7], [0.5, -7]),
        ({"continuous": 0, "branches": (3,)}, spaces.Discrete(3), 2, [2]),
        (
            {"continuous": 0, "branches": (3, 3, 3)},
            spaces.MultiDiscrete([3, 3, 3]),
            [2, 0, 1],
            [2, 0, 1],
        ),
        (
            {"continuous": 0, "branches": (3, 2), "flatten_branches": True},
            spaces.Discrete(6),
            3,
            [1, 1],
        ),
        (
            {"branches": (2,)},
            spaces.Dict(continuous=BOX, discrete=spaces.Discrete(2)),
            {"continuous": [0.5, -0.25], "discrete": 1},
            [0.5, -0.25, 1],
        ),
        ({"continuous": 0}, spaces.Discrete(1), 0, []),
    ],
)
def test_an_action_arrives_as_it_was_given(make, scene, space, action, arrives):
    env, script, *_ = make(**scene)
    assert env.action_space == space
    env.step(action)
    assert script.sent() == [[arrives]]


@pytest.mark.parametrize(
    ("action", "complaint"),
    [
        ({"continuous": [0], "discrete": [0, 0]}, r"shape \(2,\), got shape \(1,\)"),
        ({"continuous": [0, np.nan], "discrete": [0, 0]}, "NaN"),
        ({"continuous": [0, np.inf], "discrete": [0, 0]}, "infinity"),
        ({"continuous": [0, 0], "discrete": [0, 2]}, r"below \[3, 2\], but one is 2"),
        ({"continuous": [0, 0], "discrete": [-1, 0]}, "one is -1"),
        ({"continuous": [0, 0], "discrete": [2**32, 0]}, "one is 4294967296"),
        ({"continuous": [0, 0], "discrete": [0.5, 0]}, "one is 0.5"),
        ({"continuous": None, "discrete": [0, 0]}, "numbers"),
        ([0, 0, 0, 0], "dict"),
    ],
)
def test_a_bad_action_is_refused_before_anything_is_sent(make, action, complaint):
    env, script, *_ = make(branches=(3, 2))
    with pytest.raises(ValueError, match=complaint):
        env.step(action)
    env.step({"continuous": [1, 1], "discrete": [2.0, 1.0]})
    assert script.sent() == [[[1, 1, 2, 1]]]


@pytest.mark.parametrize("flatten_branches", [False, True])
@pytest.mark.parametrize("continuous", [0, 1])
def test_sampling_with_the_mask_sends_only_allowed_choices(make, continuous, flatten_branches):
    env, script, _, info = make(
        0.0, continuous, (3, 2), forbidden=(0, 1, 0, 1, 0), flatten_branches=flatten_branches
    )
    env.action_space.seed(0)
    for _ in range(30):
        info = env.step(env.action_space.sample(info["action_mask"]))[4]
    assert {tuple(action[-2:]) for (action,) in script.sent()} == {(0, 1), (2, 1)}
    flat = [0, 1, 0, 0, 0, 1] if flatten_branches else [1, 0, 1, 0, 1]
    assert_array_equal(env.action_masks(), np.array(flat, bool), strict=True)


def test_the_flat_mask_format_is_one_array_and_a_masked_action_is_sent(make):
    env, script, _, info = make(0.0, 0, (3, 2), forbidden=(0, 1, 0, 1, 0), mask_format="flat")
    assert_array_equal(info["action_mask"], np.int8([1, 0, 1, 0, 1]), strict=True)
    env.step([1, 0])
    assert script.sent() == [[[1, 0]]]


@pytest.mark.parametrize(
    ("sensor", "frame"),
    [
        (SENSORS[0], PICTURE),
        (floats(PICTURE / np.float32(255), dimension_properties=[2, 2, 1]), PICTURE),
        (png(PICTURE * 0, PICTURE, shape=(6, 4, 6), name="StackingSensor_size2_eye"), PICTURE),
        (png(PICTURE[..., [0, 0, 0]], shape=(1, 4, 6)), PICTURE[..., [0, 0, 0]]),
    ],
    ids=["png", "floats", "stack", "gray"],
)
def test_render_gives_the_cameras_newest_frame(make, sensor, frame):
    env, _, observation, _ = make([sensor], render_mode="rgb_array")
    observation[:] = 0
    assert_array_equal(env.render(), frame, strict=True)


def test_render_explains_why_a_scene_without_a_camera_has_no_frames(make):
    with pytest.raises(SceneError, match="camera sensor"):
        make(render_mode="rgb_array")[0].render()

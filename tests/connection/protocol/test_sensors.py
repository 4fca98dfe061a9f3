"""Forms of observation that the recordings lack."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL.PngImagePlugin import PngInfo

from tests.connection.protocol.handshake import decoded, greeted, noise, png
from tests.scripted import KEY, asks, brain, floats, tick
from unity_gym._specs import sensor_keys
from unity_gym.errors import ProtocolError, SceneError

PICTURE = noise(4, 6, 3)
VOLUME = np.arange(24, dtype=np.float32).reshape(2, 4, 3)  # height, width, channel
FIRST, LAST = [1, 2, 2], [2, 2, 1]


@pytest.mark.parametrize("package", ["2.0.1", "4.0.0"])
@pytest.mark.parametrize("properties", [FIRST, LAST, []])
@pytest.mark.parametrize("shape", [(4, 6, 3), (3, 4, 6), (3, 6, 4)])
def test_a_png_gives_the_same_pixels_however_it_is_declared(shape, properties, package):
    sensor = decoded(png(PICTURE, shape=shape, dimension_properties=properties), package=package)
    assert_array_equal(sensor, [PICTURE], strict=True)


@pytest.mark.parametrize(
    ("package", "properties", "shape", "order", "option"),
    [
        ("1.0.8", [], (2, 4, 3), "hwc", None),
        ("2.3.0-exp.3", LAST, (2, 4, 3), "hwc", None),
        ("3.0.0-exp.1", FIRST, (3, 2, 4), "hwc", None),
        ("4.0.0", [], (3, 2, 4), "hwc", None),
        ("4.0.1", FIRST, (3, 2, 4), "chw", None),
        ("4.1.0", LAST, (2, 4, 3), "hwc", None),
        ("4.0.0", FIRST, (3, 2, 4), "chw", "chw"),
        ("4.1.0", FIRST, (3, 2, 4), "hwc", "hwc"),
    ],
)
def test_uncompressed_images_become_height_width_channel(package, properties, shape, order, option):
    wire = VOLUME if order == "hwc" else VOLUME.transpose(2, 0, 1)
    observation = floats(wire.reshape(shape), dimension_properties=properties)
    sensor = decoded(observation, package=package, float_image_order=option)
    assert_array_equal(sensor, [VOLUME], strict=True)


def test_two_pngs_and_a_mapping_give_six_channels_in_order():
    second = noise(4, 6, 3, seed=1)
    sensor = decoded(png(PICTURE, second, shape=(6, 4, 6), channel_mapping=range(6)))
    assert_array_equal(sensor[0], np.dstack([PICTURE, second]))


def test_a_mapping_reorders_drops_and_averages():
    picture = np.uint8([[[10, 20, 31]]])
    sensor = decoded(
        png(picture, picture + 1, shape=(2, 1, 1), channel_mapping=[1, -1, 0, 1, 1, -1])
    )
    assert sensor.tolist() == [[[[31, 14]]]]  # 14 is the mean of 10, 11 and 21


def test_gray_is_the_plain_mean_rounded_to_nearest():
    picture = np.uint8([[[0, 0, 1], [0, 1, 1], [255, 255, 254], [255, 0, 0]]])
    assert decoded(png(picture, shape=(1, 4, 1))).ravel().tolist() == [0, 1, 255, 85]


def test_png_markers_inside_a_chunk_do_not_split_the_file():
    trap = PngInfo()
    trap.add(b"tEXt", b"trap\0\0\0\0\0IEND\xaeB`\x82\x89PNG\r\n\x1a\n")
    observation = png(PICTURE, PICTURE[::-1], shape=(6, 4, 6), chunks=trap)
    assert observation["compressed_data"].count(b"IEND") == 4
    assert_array_equal(decoded(observation)[0], np.dstack([PICTURE, PICTURE[::-1]]))


def test_the_blank_history_of_a_stacked_grid_with_swapped_sides_is_zeros():
    blank, rest = np.zeros((6, 4, 3), np.uint8), noise(4, 6, 3, seed=1)
    mapping = [0, 1, 2, 3, -1, -1, 4, 5, 6, 7, -1, -1]
    sensor = decoded(png(blank, PICTURE, rest, shape=(8, 6, 4), channel_mapping=mapping))
    assert_array_equal(sensor[0], np.dstack([np.zeros((4, 6, 4)), PICTURE, rest[..., :1]]))


def test_agents_of_one_behavior_may_differ_in_compression():
    compressed, plain = png(PICTURE, shape=(4, 6, 3)), floats(PICTURE / np.float32(255))
    assert_array_equal(decoded(compressed, plain, package="2.0.1"), [PICTURE, PICTURE], strict=True)
    assert_array_equal(decoded(plain, compressed, package="2.0.1"), [PICTURE / np.float32(255)] * 2)


def test_nan_and_infinity_are_passed_on():
    assert_array_equal(decoded(floats([np.nan, -np.inf, 1])), [[np.nan, -np.inf, 1]])


GOOD = png(PICTURE, shape=(3, 4, 6))


@pytest.mark.parametrize(
    ("observations", "complaint"),
    [
        ([{**floats([1, 2]), "shape": [3]}], r"shape \[3\], but sent 2 floats"),
        ([floats([1, 2]), floats([1, 2, 3])], r"had the shape \[2\], and now has \[3\]"),
        ([floats(np.zeros((1, 1, 1, 1)))], r"declares the shape \[1, 1, 1, 1\]"),
        ([png(PICTURE, shape=(3, 5, 5))], "4 high and 6 wide"),
        ([png(PICTURE, shape=(6, 4, 6))], "has 3 channels, not 6"),
        ([png(PICTURE, shape=(3, 4, 6), channel_mapping=[0, 1, 5])], "does not give 3 channels"),
        ([GOOD, png(noise(6, 4, 3), shape=(3, 4, 6))], "it is 6 by 4, not 4 by 6"),
        ([{**GOOD, "compressed_data": GOOD["compressed_data"][:-20]}], "cut short"),
        ([{**GOOD, "compressed_data": b"no picture"}], "cannot be decoded"),
    ],
)
def test_data_that_contradicts_its_shape_is_refused(observations, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        decoded(*observations)


def test_keys_are_unique_and_safe():
    names = ["", "eye", "eye", "a.b/c", "values", "obs_0", "Ray sensor"]
    assert sensor_keys(names) == [
        "obs_0",
        "eye",
        "eye_2",
        "a_b_c",
        "obs_values",
        "obs_0_5",
        "Ray sensor",
    ]


def test_a_chosen_sensor_is_taken_from_the_same_position_in_every_team():
    reports = [
        asks(0, [floats([1], "blue_eye"), floats([2], "blue_ear")]),
        asks(1, [floats([3], "red_eye"), floats([4], "red_ear")], key="Agent?team=1"),
        asks(2, [floats([5], "nose"), floats([6], "tail")], key="Dog"),
    ]
    brains = [brain(key) for key in (KEY, "Agent?team=1", "Dog")]
    first = greeted(sensors="blue_ear")[0].feed(tick(reports, brains))
    values = [[sensor.item() for sensor in each.observations] for each in first.records.values()]
    assert values == [[2], [4], [5, 6]]


def test_a_sensor_that_is_not_chosen_is_not_decoded():
    broken = {**GOOD, "compressed_data": b"no picture"}
    talk, _ = greeted(sensors=[1])
    talk.feed(tick([asks(0, [GOOD, floats([1])])], [brain()]))
    (sensor,) = talk.feed(tick([asks(0, [broken, floats([2])])])).records[KEY].observations
    assert sensor.tolist() == [[2]]


def test_uint8_cameras_gives_the_pixels_back_and_leaves_grids_alone():
    camera = floats(PICTURE / np.float32(255), dimension_properties=LAST)
    assert_array_equal(decoded(*[camera] * 9, uint8_cameras=True), [PICTURE] * 9, strict=True)
    grid = floats(VOLUME, "GridSensor", dimension_properties=LAST)
    assert_array_equal(decoded(grid, uint8_cameras=True), [VOLUME], strict=True)


@pytest.mark.parametrize("value", [1.01, -0.01, np.nan])
def test_uint8_cameras_clips_nothing(value):
    with pytest.raises(SceneError, match="outside 0 to 1"):
        decoded(floats(np.full((3, 2, 2), value)), uint8_cameras=True)

"""What an env shows converts back to exactly what Unity sent."""

import itertools

import numpy as np
import pytest

from unity_gym import ActionSpec, SensorSpec
from unity_gym._spaces import ActionFormat, ObservationFormat

SENSORS = [
    SensorSpec("", "camera", 0, (8, 8, 4), np.dtype(np.uint8)),
    SensorSpec("", "vector", 1, (3,), np.dtype(np.float32)),
    SensorSpec("", "entities", 2, (2, 3), np.dtype(np.float32)),
    SensorSpec("", "state", 3, (), np.dtype(np.int64), states=4),
    SensorSpec("", "states", 4, (2,), np.dtype(np.int64), states=3),
    SensorSpec("", "empty", 5, (0,), np.dtype(np.float32)),
]


def values_of(sensor, rows):
    values = np.arange(rows * np.prod(sensor.shape, dtype=int)) % (sensor.states or 256)
    return values.reshape(rows, *sensor.shape).astype(sensor.dtype)


@pytest.mark.parametrize("rows", [0, 3])
@pytest.mark.parametrize("sensors", [[], *([each] for each in SENSORS), SENSORS])
def test_observations_convert_back_to_the_sensors_values(sensors, rows):
    sent = tuple(values_of(sensor, rows) for sensor in sensors)
    plain, flat = ObservationFormat(sensors), ObservationFormat(sensors, flatten=True)
    floats = ObservationFormat(sensors, as_floats=sensors, left_out=sensors[5:])
    for shown_by, read_by in (plain, plain), (flat, flat), (floats, floats), (plain, flat):
        found = read_by.sensor_values(shown_by.batch(sent, rows))
        for array, expected in zip(found, sent, strict=True):
            np.testing.assert_array_equal(array, expected, strict=True)


def test_observations_of_another_size_are_refused():
    with pytest.raises(ValueError, match="not a batch of the space Box"):
        ObservationFormat(SENSORS[1:3], flatten=True).sensor_values(np.zeros((1, 8)))
    with pytest.raises(ValueError, match="not a batch of the space Dict"):
        ObservationFormat(SENSORS[1:3]).sensor_values(np.zeros((1, 9)))


@pytest.mark.parametrize("flatten", [False, True])
def test_masks_convert_back_to_unitys_branches(flatten):
    masks = np.array(list(itertools.product([False, True], repeat=5)))
    masks = masks[masks[:, :2].any(1) & masks[:, 2:].any(1)]  # Unity leaves each branch a choice
    actions = ActionFormat(ActionSpec(0, (2, 3)), flatten_branches=flatten)
    assert np.array_equal(actions.branch_masks(actions.flat_masks(masks)), masks)
    assert np.array_equal(actions.branch_masks(masks), masks)
    assert actions.branch_masks(actions.flat_masks(masks[:0])).shape == (0, 5)

"""An image's shape is declared as the game's package declares it."""

from functools import partial

import numpy as np
import pytest

from tests.connection.protocol.handshake import noise, png
from tests.demos.samples import assert_equal, file_of, pair, sample_demo
from tests.scripted import asks, floats, hello
from unity_gym import UnityEnv, demos
from unity_gym.demos._container import Container
from unity_gym.errors import UnityWarning

pytestmark = pytest.mark.filterwarnings("error")

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
FORMS = {
    "hwc": [([4, 5, 3], [2, 2, 1]), ([2, 3, 4], [2, 2, 1])],
    "chw": [([3, 4, 5], [1, 2, 2]), ([4, 2, 3], [1, 2, 2])],
}


def sees(order):
    camera, grid = ({"shape": shape, "dimension_properties": own} for shape, own in FORMS[order])
    return [png(noise(4, 5, 3), **camera), floats(GRID, "grid", **grid)]


def stored(path):
    return next(Container(path.read_bytes()).records()).info.observations


def forms(path):
    return [(each.shape[:], each.dimension_properties[:]) for each in stored(path)]


@pytest.mark.parametrize("order", FORMS)
@pytest.mark.parametrize("option", [None, *FORMS])
def test_a_copy_has_the_order_of_its_file_unless_told(order, option, tmp_path):
    (tmp_path / "a.demo").write_bytes(file_of([pair(0, 0, observations=sees(order))] * 2))
    demo, copy = demos.read(tmp_path / "a.demo", float_image_order="hwc"), tmp_path / "b.demo"

    demos.write(copy, demo, image_shape_order=option)

    assert demo.image_shape_order == order
    assert forms(copy) == FORMS[option or order]
    values = GRID if (option or order) == "hwc" else GRID.transpose(2, 0, 1)
    assert stored(copy)[1].float_data.data == values.tobytes()
    assert_equal(demos.read(copy), demo)


@pytest.mark.parametrize(("properties", "order"), [([], "hwc"), ([1, 2, 2], "chw")])
def test_three_equal_sizes_are_told_apart_by_their_properties(properties, order, tmp_path):
    cube = png(noise(3, 3, 3), shape=[3, 3, 3], dimension_properties=properties)
    (tmp_path / "a.demo").write_bytes(file_of([pair(0, 0, observations=[cube])] * 2))
    assert demos.read(tmp_path / "a.demo").image_shape_order == order


@pytest.mark.parametrize(("package", "order"), [("2.3.0-exp.3", "hwc"), ("3.0.0-exp.1", "chw")])
def test_a_recording_has_the_order_of_its_env(package, order, scripted, monkeypatch, tmp_path):
    monkeypatch.setattr("tests.scripted.hello", partial(hello, package=package))
    scripted([[asks(0, sees(order))]] * 2)
    with demos.Recorder(UnityEnv("game", graphics=False), tmp_path / "a.demo") as env:
        env.reset()
        env.step([0])
    assert forms(tmp_path / "a.demo") == FORMS[order]


def test_an_unknown_order_is_refused(tmp_path):
    with pytest.raises(ValueError, match="image_shape_order"):
        demos.write(tmp_path / "a.demo", sample_demo(), image_shape_order="whc")


def test_float_images_declared_channel_first_give_one_warning(tmp_path):
    for name in "ab":
        records = [pair(0, 0, observations=sees("chw"))] * 2
        (tmp_path / f"{name}.demo").write_bytes(file_of(records))
    with pytest.warns(UnityWarning, match="a.demo does not tell the order") as caught:
        demos.read(tmp_path)
    assert len(caught) == 1


@pytest.mark.parametrize(
    "sensor",
    [sees("hwc")[1], sees("chw")[0], floats(np.zeros((1, 2, 3)), dimension_properties=[1, 2, 2])],
    ids=["channel last", "compressed", "one channel"],
)
def test_images_whose_order_is_certain_give_none(sensor, tmp_path):
    (tmp_path / "a.demo").write_bytes(file_of([pair(0, 0, observations=[sensor])] * 2))
    assert len(demos.read(tmp_path / "a.demo").episodes) == 1

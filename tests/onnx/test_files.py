"""Model files as trainers leave them, and small files that would cost much."""

from contextlib import suppress
from random import Random

import numpy as np
import pytest

import unity_gym
from tests.cli.commands import invoke, reported
from tests.connection.protocol.malformed.mutations import damaged
from tests.scripted import asks, floats

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
models = pytest.importorskip("tests.onnx.models")
OnnxPolicy = unity_gym.onnx.OnnxPolicy


@pytest.fixture
def with_weights(tmp_path, monkeypatch):
    """The path of a model with its weights beside it, away from the working directory."""
    (folder := tmp_path / "results").mkdir()
    outside = {"save_as_external_data": True, "location": "m.onnx.data", "size_threshold": 0}
    onnx.save(models.doubler(), folder / "m.onnx", **outside)
    monkeypatch.chdir(tmp_path)
    return folder / "m.onnx"


def test_weights_are_found_beside_the_model(with_weights, scripted):
    scripted([[asks(0, [floats([0.25, -0.5])])]], continuous=2)
    env = unity_gym.UnityEnv("scene")
    env.reset()
    assert OnnxPolicy("results/m.onnx").act(env).tolist() == [0.5, -1]
    assert reported("inspect", with_weights)[1]["continuous_actions"] == 2


@pytest.mark.parametrize("spoil", [lambda file: file.unlink(), lambda file: file.write_text("x")])
def test_missing_weights_are_named(with_weights, spoil):
    spoil(with_weights.with_name("m.onnx.data"))
    with pytest.raises(ValueError, match="keeps its weights in another file"):
        OnnxPolicy(with_weights)


def test_weights_outside_the_models_folder_are_not_read(with_weights, tmp_path):
    with_weights.with_name("m.onnx.data").rename(tmp_path / "other")
    model = onnx.load(with_weights, load_external_data=False)
    for tensor in model.graph.initializer:
        next(each for each in tensor.external_data if each.key == "location").value = "../other"
    with_weights.write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="beside it"):
        OnnxPolicy(with_weights)


@pytest.mark.parametrize(
    ("head", "name"),
    [
        (b"\x10\0\0\0\0\0\0\0", "Barracuda model"),
        (b"PK\x03\x04", "an archive"),
        (b"fileFormatVersion: 2", r"\.meta file"),
    ],
)
def test_another_kind_of_file_is_named(head, name, tmp_path):
    (tmp_path / "m.onnx").write_bytes(head + bytes(99))
    with pytest.raises(ValueError, match=name):
        OnnxPolicy(tmp_path / "m.onnx")


def summed(node):
    return models.doubler(f"""
        side = Constant <value = int64[1] {{15811}}> ()
        size = Mul (side, side)
        one = Constant <value = float[1] {{1}}> ()
        large = {node}
        zero = ReduceSum <keepdims = 0> (large)""")


def declaring(**constants):
    return models.doubler(constants=models.CONTINUOUS | constants)


ENDLESS = """start = Constant <value = float {0}> ()
    yes = Constant <value = bool {1}> ()
    many = Constant <value = int64 {9000000000000}> ()
    zero = Loop (many, yes, start) <body = turn (int64 i, bool go, float a) => (bool on, float b) {
        on = Identity (go)
        b = Identity (a)
    }>"""


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (summed("ConstantOfShape (size)"), "needs over 268,435,456 bytes"),
        (summed("Expand (one, size)"), "needs over 268,435,456 bytes"),
        (summed("Tile (one, size)"), "needs over 268,435,456 bytes"),
        (models.doubler(width=10**11), "needs over 268,435,456 bytes"),
        (models.doubler(ENDLESS), "a Loop node"),
        (declaring(version_number=[]), r"its version_number is \[\]"),
        (declaring(memory_size=[np.nan]), r"its memory_size is \[nan\]"),
        (declaring(memory_size=[-1]), r"its memory_size is \[-1.0\]"),
        (declaring(continuous_action_output_shape=[10**9]), "declares 1,000,000,000"),
        (declaring(version_number=[4]), "model format 4"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_absurd_size_is_refused(model, cause, tmp_path):
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(ValueError, match=cause):
        OnnxPolicy(tmp_path / "m.onnx")


def test_a_name_in_a_model_cannot_start_a_line(tmp_path):
    model = models.doubler()
    model.graph.node.append(onnx.helper.make_node("Identity", ["zero"], ["a\nimport os"]))
    model.graph.output.add(name="a\nimport os")
    onnx.save(model, tmp_path / "m.onnx")
    assert "Output a\\nimport os" in invoke("inspect", tmp_path / "m.onnx").stdout


@pytest.mark.filterwarnings("ignore:Ignoring unknown external data")
def test_damage_raises_only_refusals():
    random = Random(0)
    for sample in models.fuzz_samples():
        models.read_model(sample)
        for _ in range(40):
            with suppress(ValueError):
                models.read_model(damaged(sample, random))

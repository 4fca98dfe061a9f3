"""An exported `Actor` keeps to the forms of Unity's own models, and avoids the importers' faults.

The importers do not run here. Before you add a form to `OTHER_FORMS`, run it through them.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from tests.onnx.actors import SPECS, actor_of, behavior_of  # noqa: E402
from unity_gym.onnx._export.actor_model import actor_bytes  # noqa: E402
from unity_gym.onnx._runtime.barracuda import attributes_of  # noqa: E402

CONSTANT = "constant"
LAYOUT_ATTRIBUTES = ("axes", "axis", "keepdims", "perm", "to", "transA", "transB")


class Form(NamedTuple):
    operator: str
    inputs: tuple  # the rank of each, or CONSTANT
    layout: str = ""


# Those that the five stored models of Unity's trainer happen not to have.
OTHER_FORMS = {
    Form("Identity", (2,)),  # names an output
    Form("Clip", (4,)),  # a normalized image
    Form("MaxPool", (4,)),  # resnet
    Form("Sigmoid", (4,)),
    Form("Transpose", (4,), "perm=[0, 2, 3, 1]"),  # attention's keys, and an image as a row
    Form("ReduceMean", (2,), "axes=[-1] keepdims=1"),  # the layer normalization of rows
    Form("Pow", (2, CONSTANT)),
    Form("Sqrt", (2,)),
}


def ranks_in(model):
    """Run the model, and return the rank of each value that is not a constant."""
    graph = model.graph
    computed = {each.name for each in graph.input}
    for node in graph.node:
        if computed.intersection(node.input):
            computed.update(node.output)
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in computed)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feed = {each.name: np.ones([2, *each.shape[1:]], np.float32) for each in session.get_inputs()}
    names = list(computed)
    return {name: value.ndim for name, value in zip(names, session.run(names, feed), strict=True)}


def forms_of(model):
    ranks, forms = ranks_in(model), set()
    for node in model.graph.node:
        if node.output[0] in ranks:
            inputs = [ranks.get(name, CONSTANT) for name in node.input if name]
            inputs = dict.fromkeys(inputs) if node.op_type == "Concat" else inputs
            given = attributes_of(node)
            layout = " ".join(f"{key}={given[key]}" for key in LAYOUT_ATTRIBUTES if key in given)
            forms.add(Form(node.op_type, tuple(inputs), layout))
    return forms


@cache
def exported_forms(name, package="2.0.1"):
    actor = actor_of(name)
    model = onnx.load_from_string(actor_bytes(actor, behavior_of(actor.spec), package))
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 9)]
    return forms_of(model)


@pytest.fixture(scope="module")
def known_forms(unity_models):
    return OTHER_FORMS.union(*(forms_of(onnx.load(path)) for path in unity_models.glob("*.onnx")))


@pytest.mark.parametrize("name", SPECS)
def test_an_export_has_no_other_form(name, known_forms):
    assert exported_forms(name) - known_forms == set()


def test_only_packages_below_3_get_their_entities_transposed():
    """From package 3 on, this would scramble the entities."""
    old, new = exported_forms("two_buffers"), exported_forms("two_buffers", "3.0.0")
    assert old - new == {Form("Transpose", (3,), "perm=[0, 2, 1]")}
    assert new < old


def test_attention_avoids_what_barracuda_2_refuses():
    forms = exported_forms("two_buffers")
    assert "Expand" not in {form.operator for form in forms}
    assert {form.inputs for form in forms if form.operator == "MatMul"} == {(3, CONSTANT), (4, 4)}


def test_a_buffer_of_one_row_is_only_flattened():
    """Barracuda 3 fails on the reshapes of attention over one entity."""
    forms = exported_forms("buffer_of_one_row")
    assert {form for form in forms if {3, 4} & {*form.inputs}} == {Form("Reshape", (3, CONSTANT))}


@pytest.mark.parametrize("name", ["few_goals", "many_goals", "camera_as_goal"])
def test_a_hypernetwork_has_no_matmul(name):
    """On Barracuda's CPU device, one of rank 3 gives wrong values and no error."""
    operators = {form.operator for form in exported_forms(name)}
    assert "ReduceSum" in operators
    assert "MatMul" not in operators

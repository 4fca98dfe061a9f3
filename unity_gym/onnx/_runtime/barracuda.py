"""How models differ for Barracuda, which runs them in the packages below 3."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

SWAP = [0, 2, 1]


def transposed_inputs(graph: onnx.GraphProto, shapes: Mapping[str, Sequence[int]]) -> set[str]:
    """Return the inputs that a model transposes back, since Barracuda stores them transposed."""
    if not (buffers := {name: [*shape] for name, shape in shapes.items() if len(shape) == 2}):
        return set()
    constants = {tensor.name: tensor for tensor in graph.initializer}
    sources, found = {}, set()
    for node in graph.node:
        attributes = attributes_of(node)
        if node.op_type == "Constant" and "value" in attributes:
            constants[node.output[0]] = attributes["value"]
        elif node.op_type == "Transpose" and attributes.get("perm") == SWAP:
            sources[node.output[0]] = node.input[0]
        elif node.op_type == "Reshape" and (name := sources.get(node.input[0], "")) in buffers:
            shape = constants.get(node.input[1])
            if shape is not None and numpy_helper.to_array(shape).tolist()[1:] == buffers[name]:
                found.add(name)
    return found


def as_barracuda_stores(entities: NDArray[Any]) -> NDArray[Any]:
    """Return the batch that those nodes turn back into `entities`."""
    rows, count, features = entities.shape
    return entities.reshape(rows, features, count).transpose(SWAP)


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    """Return a node's attributes, by name."""
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}

"""How models differ for Barracuda, which runs them in the packages below 3."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from unity_gym.onnx._graph import Graph

_SWAP = [0, 2, 1]


def add_entity_transpose(graph: Graph, name: str, shape: Sequence[int]) -> str:
    """Return an input of (entities, features) in its true order. Barracuda stores it transposed."""
    return graph.reshape(graph.op("Transpose", name, perm=_SWAP), [-1, *shape])


def transposed_inputs(graph: onnx.GraphProto, shapes: Mapping[str, Sequence[int]]) -> set[str]:
    """Return the inputs that have `add_entity_transpose`'s nodes. Unity's models can too."""
    if not (buffers := {name: [*shape] for name, shape in shapes.items() if len(shape) == 2}):
        return set()
    constants = {tensor.name: tensor for tensor in graph.initializer}
    sources, found = {}, set()
    for node in graph.node:
        attributes = _attributes(node)
        if node.op_type == "Constant" and "value" in attributes:
            constants[node.output[0]] = attributes["value"]
        elif node.op_type == "Transpose" and attributes.get("perm") == _SWAP:
            sources[node.output[0]] = node.input[0]
        elif node.op_type == "Reshape" and (name := sources.get(node.input[0], "")) in buffers:
            shape = constants.get(node.input[1])
            if shape is not None and numpy_helper.to_array(shape).tolist()[1:] == buffers[name]:
                found.add(name)
    return found


def as_barracuda_stores(entities: NDArray[Any]) -> NDArray[Any]:
    """Return the batch that those nodes turn back into `entities`."""
    rows, count, features = entities.shape
    return entities.reshape(rows, features, count).transpose(_SWAP)


def check_nodes(nodes: Iterable[onnx.NodeProto], package: str) -> None:
    """Raise `ValueError` at a node that Barracuda computes wrongly or not at all."""
    for node in nodes:
        attributes = _attributes(node)
        if len(set(attributes.get("strides", []))) > 1:
            fault = f"the unequal strides {tuple(attributes['strides'])}"
        elif attributes.get("group", 1) != 1:
            fault = f"{attributes['group']} groups"
        else:
            continue
        raise ValueError(
            f"A {node.op_type} layer with {fault} cannot be exported for package {package!r}: "
            "packages below 3 do not compute it correctly. Change the layer, or update the game's "
            "package and pass its version as package=."
        )


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}

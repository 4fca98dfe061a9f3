"""An ONNX graph under construction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from unity_gym._version import __version__

# The versions that Unity's own models have.
_OPSET = 9
_IR_VERSION = 6


class Graph:
    """Each value has a name. Except for constants, its first axis is the batch."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._channels_first: dict[str, str] = {}

    def input(self, name: str, shape: Sequence[int]) -> str:
        """Declare an input of floats, with this shape for each agent."""
        self._inputs.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])
        )
        return name

    def output(self, name: str, value: str, width: int, kind: int = TensorProto.FLOAT) -> None:
        """Make `value` an output, with `width` numbers for each agent."""
        self._nodes.append(helper.make_node("Identity", [value], [name], name))
        self._outputs.append(helper.make_tensor_value_info(name, kind, ["batch", width]))

    def output_of(
        self, name: str, shape: Sequence[int], kind: str, value: str, **attributes: Any
    ) -> None:
        """Add a node whose value is an output of floats, with this shape for each agent."""
        self._nodes.append(helper.make_node(kind, [value], [name], name, **attributes))
        self._outputs.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])
        )

    def declare(self, name: str, values: ArrayLike) -> None:
        """Add one of Unity's constants: a float32 initializer that is an output too."""
        array = np.asarray(values, np.float32)
        self._constants.append(numpy_helper.from_array(array, name))
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its value. Inputs that are not names become float32 constants."""
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(self, count: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        """Like `op`, for a node with `count` values."""
        names = [x if isinstance(x, str) else self._constant(x, np.float32) for x in inputs]
        name = f"{kind}_{len(self._nodes)}"
        values = [name, *(f"{name}_{index}" for index in range(1, count))]
        self._nodes.append(helper.make_node(kind, names, values, name, **attributes))
        return values

    def shape_of(self, value: str) -> tuple[int, ...]:
        """Return a value's shape for each agent."""
        shapes = [x for x in self._constants if x.data_type == TensorProto.INT64]
        weights = [
            helper.make_tensor_value_info(x.name, x.data_type, x.dims) for x in self._constants
        ]
        graph = helper.make_graph(self._nodes, "", self._inputs + weights, [], shapes)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)])
        inferred = onnx.shape_inference.infer_shapes(model).graph
        found = next(x for x in (*inferred.value_info, *inferred.input) if x.name == value)
        return tuple(axis.dim_value for axis in found.type.tensor_type.shape.dim[1:])

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        """Return the same numbers in another shape."""
        return self.op("Reshape", value, self._constant(shape, np.int64))

    def flat(self, value: str) -> str:
        """Return each agent's numbers as one row."""
        return self.reshape(value, [0, -1])

    def channels_last(self, image: str) -> str:
        """Return an image of (C, H, W) as (H, W, C)."""
        moved = self.op("Transpose", image, perm=[0, 2, 3, 1])
        self._channels_first[moved] = image
        return moved

    def channels_first(self, image: str) -> str:
        """Return an image of (H, W, C) as (C, H, W). It undoes `channels_last` with no node."""
        return self._channels_first.get(image) or self.op("Transpose", image, perm=[0, 3, 1, 2])

    def concat(self, values: Sequence[str]) -> str:
        """Return the rows side by side."""
        return values[0] if len(values) == 1 else self.op("Concat", *values, axis=1)

    def columns(self, value: str, part: slice) -> str:
        """Return a part of each row."""
        return self.op("Slice", value, axes=[1], starts=[part.start], ends=[part.stop])

    def clip(self, value: str, low: float, high: float) -> str:
        """Return the value within these bounds."""
        return self.op("Clip", value, min=float(low), max=float(high))

    def tanh(self, value: str) -> str:
        """Return the hyperbolic tangent, computed with Sigmoid, which Unity's own models use."""
        return self.op("Sub", self.op("Mul", self.op("Sigmoid", self.op("Mul", value, 2)), 2), 1)

    def needed_nodes(self) -> list[onnx.NodeProto]:
        """Return the nodes that an output depends on, in order."""
        needed, nodes = {output.name for output in self._outputs}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        return nodes[::-1]

    def serialized(self, metadata: dict[str, str]) -> bytes:
        """Return the model's file."""
        nodes = self.needed_nodes()
        used = {name for node in nodes for name in node.input} | {o.name for o in self._outputs}
        constants = [constant for constant in self._constants if constant.name in used]
        model = helper.make_model(
            helper.make_graph(nodes, "policy", self._inputs, self._outputs, constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET)],
            producer_name="unity_gym",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        onnx.checker.check_model(model, full_check=True)
        return bytes(model.SerializeToString())

    def _constant(self, values: ArrayLike, dtype: type) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array(values, dtype, ndmin=1), name))
        return name

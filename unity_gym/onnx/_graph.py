"""An ONNX graph under construction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from unity_gym._version import __version__

# Those of Unity's own models.
_OPSET = 9
_IR_VERSION = 6


class Graph:
    """Values are known by their names. All have the batch as their first axis, but constants."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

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

    def declare(self, name: str, values: ArrayLike) -> None:
        """Add one of Unity's constants: a float32 initializer that is an output too."""
        array = np.asarray(values, np.float32)
        self._constants.append(numpy_helper.from_array(array, name))
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its value. Inputs that are not names become float32 constants."""
        names = [x if isinstance(x, str) else self._constant(x, np.float32) for x in inputs]
        name = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def flat(self, value: str) -> str:
        """Return each agent's numbers as one row."""
        return self.op("Reshape", value, self._constant([0, -1], np.int64))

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
        """Return the hyperbolic tangent, by way of Sigmoid, which Unity's own models use."""
        return self.op("Sub", self.op("Mul", self.op("Sigmoid", self.op("Mul", value, 2)), 2), 1)

    def serialized(self, metadata: dict[str, str]) -> bytes:
        """Return the model's file."""
        model = helper.make_model(
            helper.make_graph(self._nodes, "policy", self._inputs, self._outputs, self._constants),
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

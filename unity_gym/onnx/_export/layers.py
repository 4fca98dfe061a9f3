"""Torch modules as nodes of a graph."""

import operator
import threading
from typing import Any

import torch
from numpy.typing import NDArray
from torch import fx, nn

from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._export.lstm import Memory

# By the name of an operator, a function or a tensor's method.
_ARITHMETIC = {"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "truediv": "Div"}
# GELU is x times the sigmoid of an odd polynomial. Unity's own models have no Erf, so that of the
# exact form is a fit, which is within 1e-5.
_GELU_TERMS = {
    "tanh": (1.5957691, 0.0713548),
    "none": (1.5957066, 0.07287227, -2.2523978e-4, -6.44796e-5, 2.3803067e-6),
}
_GELU_LIMIT = 6  # beyond which the sigmoid is 0 or 1
_ACTIVATIONS = {
    "gelu": nn.GELU(),
    "relu": nn.ReLU(),
    "sigmoid": nn.Sigmoid(),
    "silu": nn.SiLU(),
    "tanh": nn.Tanh(),
}


class _OwnThreadTracer(fx.Tracer):
    """A tracer patches all modules of the process. This one lets other threads run as they are."""

    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_ident()

    def call_module(self, m: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        if threading.get_ident() != self._thread:
            return forward(*args, **kwargs)
        return super().call_module(m, forward, args, kwargs)

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: Any) -> Any:
        if threading.get_ident() != self._thread:
            return attr_val
        return super().getattr(attr, attr_val, parameter_proxy_cache)


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    """Return a tensor's values, from whichever device holds it."""
    return tensor.numpy(force=True)


def apply(
    graph: Graph, module: nn.Module, value: str | dict[str, str], memory: Memory | None = None
) -> str:
    """Add what `module` computes from `value`, or raise `ValueError` with what cannot be added.

    With `memory`, the module takes its state too, and returns the next one after its result.
    """
    name = type(module).__name__
    try:
        root = module if memory else nn.Sequential(module)
        traced = fx.GraphModule(root, _OwnThreadTracer().trace(root))
    except Exception as error:  # tracing runs the module's own code, which may raise anything
        raise ValueError(
            f"{name} cannot be exported: torch.fx cannot trace it ({error})."
        ) from error
    values: dict[fx.Node, Any] = {}  # names in the graph, or constants as they are in torch
    arguments = iter([value, memory])
    for node in traced.graph.nodes:
        args: Any = fx.map_arg(node.args, values.__getitem__)
        keywords: Any = fx.map_arg(node.kwargs, values.__getitem__)
        result: Any = None
        if node.op == "placeholder":
            result = next(arguments, None)
        elif node.op == "output":
            result = args[0][0] if memory else args[0]
        elif node.op == "get_attr":
            result = operator.attrgetter(node.target)(traced)
        elif node.op == "call_module":
            layer = traced.get_submodule(node.target)
            if memory and isinstance(layer, nn.LSTMCell) and args[1:] == (memory,):
                result = memory.add_cell(graph, layer, args[0]), memory
            else:
                result = _layer(graph, layer, args[0])
        elif all(isinstance(values[each], torch.Tensor) for each in node.all_input_nodes):
            call = getattr(torch.Tensor, node.target) if node.op == "call_method" else node.target
            result = call(*args, **keywords)
        else:
            step = getattr(node.target, "__name__", node.target)
            if (result := _operation(graph, step, args, keywords)) is None:
                raise ValueError(
                    f"{name} cannot be exported: it uses {step!r}. The ONNX guide "
                    "(docs/guides/onnx.md) lists the layers and operations that can be exported."
                )
        values[node] = result
    return str(result)


def add_layer_norm(graph: Graph, layer: nn.LayerNorm, value: str) -> str:
    """Add a normalization of the last axis that has no weights, as Unity's trainer writes it."""
    centered = graph.op("Sub", value, graph.op("ReduceMean", value, axes=[-1], keepdims=1))
    variance = graph.op("ReduceMean", graph.op("Pow", centered, 2), axes=[-1], keepdims=1)
    return graph.op("Div", centered, graph.op("Sqrt", graph.op("Add", variance, layer.eps)))


def _operation(graph: Graph, step: str, args: Any, keywords: dict[str, Any]) -> Any:
    """Add a function or a method of tensors and return its value, or None if it is unknown."""
    rest = [*args[1:], *keywords.values()]
    if step == "getitem" and isinstance(args[0], dict | tuple):
        return args[0][args[1]]
    if step == "cat" and rest == [1]:
        return graph.concat(args[0])
    if step == "permute" and rest == [0, 3, 1, 2]:
        return graph.channels_first(args[0])
    if step == "flatten" and rest == [1]:
        return graph.flat(args[0])
    if step == "getitem":
        return _indexed(graph, *args)
    if step == "size" or (step == "getattr" and rest == ["shape"]):
        shape = (0, *graph.shape_of(args[0]))  # in a Reshape, 0 stands for the batch
        return shape[rest[0]] if step == "size" and rest else shape
    if step in ("reshape", "view"):
        batch, *sizes = rest[0] if isinstance(rest[0], tuple | list) else rest
        return graph.reshape(args[0], [0, *sizes]) if batch in (0, -1) else None
    if step in ("float", "contiguous"):
        return args[0]
    if step in _ACTIVATIONS and keywords.get("approximate", "none") == "none":
        return _layer(graph, _ACTIVATIONS[step], args[0])
    if step in _ARITHMETIC and not keywords:
        operands = (to_numpy(each) if isinstance(each, torch.Tensor) else each for each in args)
        return graph.op(_ARITHMETIC[step], *operands)
    if step in ("clamp", "clip") and [isinstance(each, int | float) for each in rest] == [True] * 2:
        return graph.clip(args[0], min(rest), max(rest))
    return None


def _layer(graph: Graph, layer: nn.Module, value: str) -> str:
    match layer:
        case nn.Linear():
            bias = [0] * layer.out_features if layer.bias is None else to_numpy(layer.bias)
            # Rows of rows become one batch: Barracuda gets a MatMul of a higher rank wrong.
            rows = graph.shape_of(value)[:-1]
            value = graph.reshape(value, [-1, layer.in_features]) if rows else value
            value = graph.op("Gemm", value, to_numpy(layer.weight), bias, transB=1)
            return graph.reshape(value, [-1, *rows, layer.out_features]) if rows else value
        case nn.LayerNorm(normalized_shape=(_,)):
            value = add_layer_norm(graph, layer, value)
            for kind, tensor in (("Mul", layer.weight), ("Add", layer.bias)):
                value = value if tensor is None else graph.op(kind, value, to_numpy(tensor))
            return value
        case nn.BatchNorm1d(running_mean=torch.Tensor() as mean, running_var=torch.Tensor() as var):
            scale = (layer.weight if layer.affine else 1) / (var + layer.eps).sqrt()
            shift = (layer.bias if layer.affine else 0) - mean * scale
            shape = (-1, *[1] * len(graph.shape_of(value)[1:]))
            value = graph.op("Mul", value, to_numpy(scale).reshape(shape))
            return graph.op("Add", value, to_numpy(shift).reshape(shape))
        case nn.GELU():
            return _gelu(graph, value, _GELU_TERMS[layer.approximate])
        case nn.Conv2d(padding=tuple(padding), padding_mode="zeros"):
            return graph.op(
                "Conv",
                value,
                *(to_numpy(tensor) for tensor in (layer.weight, layer.bias) if tensor is not None),
                kernel_shape=layer.kernel_size,
                strides=layer.stride,
                pads=padding * 2,
                dilations=layer.dilation,
                group=layer.groups,
            )
        case nn.MaxPool2d(dilation=1, ceil_mode=False):
            size, stride, padding = map(_pair, (layer.kernel_size, layer.stride, layer.padding))
            return graph.op("MaxPool", value, kernel_shape=size, strides=stride, pads=padding * 2)
        case nn.Flatten(start_dim=1, end_dim=-1):
            return graph.flat(value)
        case nn.ReLU():
            return graph.op("LeakyRelu", value, alpha=0.0)  # Unity's own models have no Relu
        case nn.LeakyReLU():
            return graph.op("LeakyRelu", value, alpha=float(layer.negative_slope))
        case nn.ELU():
            return graph.op("Elu", value, alpha=float(layer.alpha))
        case nn.Tanh():
            return graph.tanh(value)
        case nn.Hardtanh():
            return graph.clip(value, layer.min_val, layer.max_val)
        case nn.Sigmoid():
            return graph.op("Sigmoid", value)
        case nn.SiLU():
            return graph.op("Mul", value, graph.op("Sigmoid", value))
        case nn.Identity() | nn.Dropout():
            return value
    raise ValueError(
        f"The layer {layer} cannot be exported. The ONNX guide (docs/guides/onnx.md) lists the "
        "layers that can."
    )


def _gelu(graph: Graph, value: str, terms: tuple[float, ...]) -> str:
    bounded = graph.clip(value, -_GELU_LIMIT, _GELU_LIMIT)
    square = graph.op("Mul", bounded, bounded)
    polynomial: Any = terms[-1]
    for term in terms[-2::-1]:
        polynomial = graph.op("Add", graph.op("Mul", square, polynomial), term)
    return graph.op("Mul", value, graph.op("Sigmoid", graph.op("Mul", bounded, polynomial)))


def _indexed(graph: Graph, value: str, index: Any) -> str | None:
    """Add slices and whole numbers for the axes after the batch's."""
    shape, parts = graph.shape_of(value), list(index if isinstance(index, tuple) else [index])
    if ... in parts:
        at = parts.index(...)
        parts[at : at + 1] = [slice(None)] * (len(shape) + 2 - len(parts))
    if parts[0] != slice(None) or not all(isinstance(part, slice | int) for part in parts):
        return None
    for axis, (part, size) in enumerate(zip(parts[1:], shape, strict=False), 1):
        kept = range(size)[part]
        kept = range(kept, kept + 1) if isinstance(kept, int) else kept
        if kept.step != 1:
            return None
        if len(kept) < size:
            value = graph.op("Slice", value, axes=[axis], starts=[kept.start], ends=[kept.stop])
    if any(isinstance(part, int) for part in parts):
        return graph.reshape(value, [0, *torch.empty(1, *shape)[tuple(parts)].shape[1:]])
    return value


def _pair(size: Any) -> tuple[int, ...]:
    return (size, size) if isinstance(size, int) else tuple(size)

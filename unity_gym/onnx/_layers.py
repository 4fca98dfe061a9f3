"""Torch modules as nodes of a graph."""

import operator
from typing import Any

import torch
from numpy.typing import NDArray
from torch import fx, nn

from unity_gym.onnx._graph import Graph


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    """Return a tensor's values, from whichever device holds it."""
    return tensor.numpy(force=True)


def apply(graph: Graph, module: nn.Module, value: str | dict[str, str]) -> str:
    """Add what `module` computes from `value`, or raise `ValueError` with what cannot be added."""
    name = type(module).__name__
    try:
        traced = fx.symbolic_trace(nn.Sequential(module))
    except Exception as error:  # tracing runs the module's own code, which may raise anything
        raise ValueError(
            f"{name} cannot be exported: torch.fx cannot trace it ({error})."
        ) from error
    values: dict[fx.Node, Any] = {}
    for node in traced.graph.nodes:
        args: Any = fx.map_arg(node.args, values.__getitem__)
        result: Any = None
        if node.op == "placeholder":
            result = value
        elif node.op == "output":
            result = args[0]
        elif node.op == "call_module":
            result = _layer(graph, traced.get_submodule(node.target), args[0])
        elif node.target is operator.getitem and isinstance(args[0], dict):
            result = args[0][args[1]]
        elif node.target is torch.cat and [*args[1:], *node.kwargs.values()] == [1]:
            result = graph.concat(args[0])
        elif node.target == "permute" and args[1:] == (0, 3, 1, 2):
            result = graph.channels_first(args[0])
        else:
            step = getattr(node.target, "__name__", node.target)
            raise ValueError(
                f"{name} cannot be exported: it uses {step!r}. A network may use torch.nn layers, "
                "keys of the observation, permute(0, 3, 1, 2) and torch.cat along axis 1."
            )
        values[node] = result
    return str(result)


def _layer(graph: Graph, layer: nn.Module, value: str) -> str:
    match layer:
        case nn.Linear():
            bias = [0] * layer.out_features if layer.bias is None else to_numpy(layer.bias)
            return graph.op("Gemm", value, to_numpy(layer.weight), bias, transB=1)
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
    raise ValueError(f"The layer {layer} cannot be exported. docs/onnx.md lists those that can.")


def _pair(size: Any) -> tuple[int, ...]:
    return (size, size) if isinstance(size, int) else tuple(size)

"""Attention over buffer sensors as nodes of a graph, in the forms that Unity's trainer writes.

Other forms of the same mathematics fail in Barracuda: `Expand`, and products of rank 3.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from torch import nn

from unity_gym._learning.networks.attention import (
    ABSENT_SCORE,
    EMBEDDING_SIZE,
    EMPTY_BELOW,
    HEADS,
    EntityEncoder,
    SelfAttention,
)
from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._export.layers import add_layer_norm, apply, to_numpy

_NO_ENTITY = 1e-7  # added to their number, so that the mean of none is 0


class Buffer(NamedTuple):
    """A buffer sensor in the graph."""

    value: str  # (batch, slots, values)
    slots: int


class _Affine(NamedTuple):
    weight: NDArray[np.float32]  # (outputs, inputs)
    bias: NDArray[np.float32]

    @classmethod
    def of(cls, layer: nn.Module) -> "_Affine":
        assert isinstance(layer, nn.Linear)
        return cls(to_numpy(layer.weight), to_numpy(layer.bias))

    def split(self, count: int) -> list["_Affine"]:
        return list(map(_Affine, np.split(self.weight, count), np.split(self.bias, count)))

    def on_rows(self, graph: Graph, rows: str) -> str:
        return graph.op("Gemm", rows, self.weight, self.bias, transB=1)

    def on_entities(self, graph: Graph, entities: str) -> str:
        return graph.op("Add", graph.op("MatMul", entities, self.weight.T), self.bias)


def add_entities(
    graph: Graph, encoder: EntityEncoder, features: str | None, buffers: Sequence[Buffer]
) -> str:
    """Add what `encoder` computes from the agent's other features and its buffers."""
    own = apply(graph, encoder.own, features) if encoder.own and features else None
    slots = sum(buffer.slots for buffer in buffers)
    if slots == 1:
        return _add_lone_entity(graph, encoder, own, graph.flat(buffers[0].value))
    own = own and graph.reshape(own, [-1, 1, EMBEDDING_SIZE])
    embedded = []
    for layer, (rows, count) in zip(encoder.embeddings, buffers, strict=True):
        inputs = graph.op("Concat", graph.concat([own] * count), rows, axis=2) if own else rows
        embedded.append(apply(graph, nn.SiLU(), _Affine.of(layer).on_entities(graph, inputs)))
    absent = graph.concat([_is_empty(graph, each.value, axes=[2], keepdims=0) for each in buffers])
    outputs = _add_attention(graph, encoder.attention, graph.concat(embedded), absent, slots)

    present = graph.op("Sub", 1, absent)
    kept = graph.op("Mul", outputs, graph.reshape(present, [-1, slots, 1]))
    number = graph.op("Add", graph.op("ReduceSum", present, axes=[1], keepdims=1), _NO_ENTITY)
    return graph.op("Div", graph.op("ReduceSum", kept, axes=[1], keepdims=0), number)


def _add_attention(
    graph: Graph, attention: SelfAttention, entities: str, absent: str, slots: int
) -> str:
    def by_head(layer: _Affine, order: list[int]) -> str:
        shape = [-1, slots, HEADS, EMBEDDING_SIZE // HEADS]
        return graph.op(
            "Transpose", graph.reshape(layer.on_entities(graph, inputs), shape), perm=order
        )

    inputs = add_layer_norm(graph, attention.norm, entities)
    query, key, value = _Affine.of(attention.query_key_value).split(3)
    scores = graph.op("MatMul", by_head(query, [0, 2, 1, 3]), by_head(key, [0, 2, 3, 1]))
    penalties = graph.op("Mul", graph.reshape(absent, [-1, 1, 1, slots]), ABSENT_SCORE)
    scores = graph.op("Add", graph.op("Div", scores, 1 / attention.scale), penalties)
    attended = graph.op("MatMul", graph.op("Softmax", scores, axis=3), by_head(value, [0, 2, 1, 3]))
    attended = graph.op("Transpose", attended, perm=[0, 2, 1, 3])
    attended = graph.reshape(attended, [-1, slots, EMBEDDING_SIZE])
    change = _Affine.of(attention.output).on_entities(graph, attended)
    return add_layer_norm(graph, attention.norm, graph.op("Add", change, inputs))


def _add_lone_entity(graph: Graph, encoder: EntityEncoder, own: str | None, row: str) -> str:
    """One entity attends only to itself. Barracuda 3 fails on the reshapes that say so."""
    attention, (embedding,) = encoder.attention, encoder.embeddings
    joined = graph.concat([own, row] if own else [row])
    embedded = apply(graph, nn.Sequential(embedding, nn.SiLU()), joined)
    inputs = add_layer_norm(graph, attention.norm, embedded)
    _, _, value = _Affine.of(attention.query_key_value).split(3)
    change = apply(graph, attention.output, value.on_rows(graph, inputs))
    output = add_layer_norm(graph, attention.norm, graph.op("Add", change, inputs))
    return graph.op("Mul", output, graph.op("Sub", 1, _is_empty(graph, row, axes=[1], keepdims=1)))


def _is_empty(graph: Graph, rows: str, axes: list[int], keepdims: int) -> str:
    squares = graph.op("ReduceSum", graph.op("Pow", rows, 2), axes=axes, keepdims=keepdims)
    return graph.op("Cast", graph.op("Less", squares, EMPTY_BELOW), to=TensorProto.FLOAT)

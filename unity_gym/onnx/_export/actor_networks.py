"""The networks of an `Actor` as nodes of a graph. Each function follows a module's `forward`."""

from collections.abc import Sequence

from torch import nn

from unity_gym._learning.networks import Actor
from unity_gym._learning.networks.actions import LOG_STD_LIMITS, ActionHead
from unity_gym._learning.networks.body import Body
from unity_gym._learning.networks.goals import HyperLayer
from unity_gym._learning.networks.images import ImageNetwork
from unity_gym._learning.networks.normalizer import NORMALIZED_LIMIT, RunningMoments
from unity_gym._specs import ActionSpec
from unity_gym.onnx._export.attention import Buffer, add_entities
from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._export.inputs import as_row
from unity_gym.onnx._export.layers import add_layer_norm, apply, to_numpy
from unity_gym.onnx._export.lstm import add_lstm
from unity_gym.onnx._export.outputs import Head, means_and_logits, scaled_head, with_noise


def add_actor(graph: Graph, actor: Actor, inputs: Sequence[str]) -> Head:
    """Add the actor's networks, on the input of each of its sensors."""
    encoder, spec = actor.encoder, actor.spec
    encoded = {index: _add_sensor(graph, actor, index, inputs[index]) for index in encoder.plain_at}
    parts = [graph.concat(list(encoded.values()))] if encoded else []
    if encoder.entities is not None:
        buffers = [
            Buffer(_add_sensor(graph, actor, index, inputs[index]), spec.sensors[index].shape[0])
            for index in encoder.buffers_at
        ]
        parts.append(add_entities(graph, encoder.entities, parts[0] if parts else None, buffers))
    goals = [encoded[index] for index in encoder.goals_at]
    outputs = _add_body(graph, actor.body, graph.concat(parts), goals)
    return _add_head(graph, actor.head, spec.actions, outputs)._replace(
        memory_size=spec.memory_size
    )


def _add_sensor(graph: Graph, actor: Actor, index: int, value: str) -> str:
    """Return a vector's or an image's features, or a buffer's rows."""
    sensor, encoding = actor.spec.sensors[index], actor.spec.encodings[index]
    if encoding.kind == "vector":
        value = as_row(graph, sensor, value)
    if encoding.normalized:
        moments = actor.normalizer.moments[str(index)]
        assert isinstance(moments, RunningMoments)
        value = _add_normalizer(graph, moments, value, is_row=encoding.kind == "vector")
    if str(index) not in actor.encoder.images:
        return value
    network = actor.encoder.images[str(index)]
    assert isinstance(network, ImageNetwork)
    return apply(graph, network.convolutions + network.dense, value)


def _add_normalizer(graph: Graph, moments: RunningMoments, value: str, is_row: bool) -> str:
    mean, std = (
        to_numpy(
            each.flatten() if is_row else (each.movedim(2, 0) if each.ndim == 3 else each)[None]
        )
        for each in (moments.mean, moments.variance.sqrt())
    )
    standardized = graph.op("Div", graph.op("Sub", value, mean), std)
    return graph.clip(standardized, -NORMALIZED_LIMIT, NORMALIZED_LIMIT)


def _add_body(graph: Graph, body: Body, value: str, goals: Sequence[str]) -> str:
    if body.memory is not None and body.memory_first:
        value, _ = add_lstm(graph, body.memory.lstm, value)
    value = apply(graph, body.dense, value)
    if body.hyper is not None:
        value = _add_hyper_layer(graph, body.hyper, value, graph.concat(goals))
    if body.memory is not None and not body.memory_first:
        value, _ = add_lstm(graph, body.memory.lstm, value)
    return value


def _add_hyper_layer(graph: Graph, layer: HyperLayer, features: str, goals: str) -> str:
    *dense, norm = layer.embedding
    assert isinstance(norm, nn.LayerNorm)
    embedding = add_layer_norm(graph, norm, apply(graph, nn.Sequential(*dense), goals))
    matrices = graph.reshape(
        apply(graph, layer.weights, embedding), [-1, layer.inputs, layer.units]
    )
    # Not a MatMul: on Barracuda's CPU device, one of rank 3 gives wrong values and no error.
    products = graph.op("Mul", graph.reshape(features, [-1, layer.inputs, 1]), matrices)
    sums = graph.op("ReduceSum", products, axes=[1], keepdims=0)
    return apply(graph, nn.SiLU(), graph.op("Add", sums, to_numpy(layer.bias)))


def _add_head(graph: Graph, head: ActionHead, actions: ActionSpec, inputs: str) -> Head:
    outputs = apply(graph, head.linear, inputs)
    if not actions.continuous:
        return Head(outputs, outputs, are_logits=True)
    mean, logits = means_and_logits(graph, outputs, actions.continuous, sum(actions.branches))
    if head.log_std is None:
        assert head.log_std_layer is not None
        std = graph.op("Exp", graph.clip(apply(graph, head.log_std_layer, inputs), *LOG_STD_LIMITS))
        return Head(graph.tanh(mean), graph.tanh(with_noise(graph, mean, std)), True, logits)
    return scaled_head(graph, mean, to_numpy(head.log_std.exp()), logits)

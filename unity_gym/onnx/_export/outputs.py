"""From what a policy gives to Unity's actions, as nodes of a graph."""

import math
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from unity_gym._learning.networks.actions import GAUSSIAN_SCALE
from unity_gym._spaces import ActionFormat
from unity_gym._specs import ActionSpec
from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._runtime.model import FORMAT_VERSION

_PENALTY = 1e8  # subtracted from a forbidden choice's score, as MaskablePPO does


class Head(NamedTuple):
    """What a policy gives: a Box's actions, or a score for each choice.

    Attributes:
        best: The values without noise.
        noisy: The values with the policy's noise, if it has any.
        are_logits: Whether the scores are the logits of a distribution to sample.
        logits: The scores of hybrid actions, where `best` and `noisy` are only the continuous ones.
        memory_size: The size of `recurrent_in` and `recurrent_out`, if there are any.
    """

    best: str
    noisy: str
    are_logits: bool = False
    logits: str | None = None
    memory_size: int = 0


def with_noise(graph: Graph, mean: str, std: Any) -> str:
    """Return a draw from a Gaussian."""
    noise = graph.op("RandomNormalLike", mean, dtype=1)
    return graph.op("Add", mean, graph.op("Mul", noise, std))


def means_and_logits(graph: Graph, outputs: str, means: int, logits: int) -> tuple[str, str | None]:
    """Split a layer's outputs, which have this many of each."""
    if not logits:
        return outputs, None
    first, rest = slice(0, means), slice(means, means + logits)
    return graph.columns(outputs, first), graph.columns(outputs, rest)


def scaled_head(graph: Graph, mean: str, std: Any, logits: str | None) -> Head:
    """Return the actions of Unity's trainer: a Gaussian's draw, clipped and scaled down."""
    best, noisy = (
        graph.op("Div", graph.clip(value, -GAUSSIAN_SCALE, GAUSSIAN_SCALE), GAUSSIAN_SCALE)
        for value in (mean, with_noise(graph, mean, std))
    )
    return Head(best, noisy, are_logits=True, logits=logits)


def add_actions(graph: Graph, action_format: ActionFormat, head: Head) -> None:
    """Add the constants, and the sampled and deterministic actions, which obey the masks."""
    spec = action_format.spec
    graph.declare("version_number", [FORMAT_VERSION])
    graph.declare("memory_size", [head.memory_size])
    # Sentis 2.1 merges equal subgraphs, and fails if two outputs become one. An Identity does not
    # keep them apart, so the deterministic output gets a node that does not change its value.
    are_equal = head.best == head.noisy and not head.are_logits
    if spec.continuous:
        own = slice(0, spec.continuous)
        graph.output("continuous_actions", graph.columns(head.noisy, own), spec.continuous)
        graph.declare("continuous_action_output_shape", [spec.continuous])
        best = graph.columns(head.best, own)
        best = graph.clip(best, -1, 1) if head.best == head.noisy else best
        graph.output("deterministic_continuous_actions", best, spec.continuous)
    if spec.branches:
        count = len(spec.branches)
        penalties = graph.op("Mul", graph.op("Sub", "action_masks", 1), _PENALTY)
        choose = _choose_jointly if action_format.joins_branches else _choose
        scores = head.logits or _scores(graph, spec, head.noisy)
        sampled = choose(graph, spec, scores, penalties, head.are_logits)
        graph.output("discrete_actions", sampled, count, TensorProto.INT64)
        graph.declare("discrete_action_output_shape", [spec.branches])
        penalties = graph.op("Mul", penalties, 2) if are_equal else penalties
        best = choose(graph, spec, head.logits or _scores(graph, spec, head.best), penalties, False)
        graph.output("deterministic_discrete_actions", best, count, TensorProto.INT64)


def _scores(graph: Graph, spec: ActionSpec, outputs: str) -> str:
    if not spec.continuous:
        return outputs
    # In a hybrid Box, the scores follow the continuous actions.
    return graph.columns(outputs, slice(spec.continuous, spec.continuous + sum(spec.branches)))


def _choose(graph: Graph, spec: ActionSpec, scores: str, penalties: str, samples: bool) -> str:
    masked = graph.op("Add", scores, penalties)
    return graph.concat(
        [_index(graph, graph.columns(masked, branch), samples) for branch in spec.branch_slices]
    )


def _choose_jointly(
    graph: Graph, spec: ActionSpec, scores: str, penalties: str, samples: bool
) -> str:
    joint = np.arange(math.prod(spec.branches))
    choices = np.stack(np.unravel_index(joint, spec.branches), axis=1)
    involves = np.zeros((sum(spec.branches), len(joint)), np.float32)
    involves[choices + [branch.start for branch in spec.branch_slices], joint[:, None]] = 1
    index = _index(graph, graph.op("Add", scores, graph.op("MatMul", penalties, involves)), samples)
    # `choices[index]` without Gather, which Unity's own models lack: sum the steps up to that row.
    passed = graph.op("Less", joint - 0.5, graph.op("Cast", index, to=TensorProto.FLOAT))
    steps = np.diff(choices, axis=0, prepend=0)
    row = graph.op("MatMul", graph.op("Cast", passed, to=TensorProto.FLOAT), steps)
    return graph.op("Cast", row, to=TensorProto.INT64)


def _index(graph: Graph, scores: str, samples: bool) -> str:
    if samples:
        return graph.op("Multinomial", scores, dtype=TensorProto.INT64, sample_size=1)
    return graph.op("ArgMax", scores, axis=1, keepdims=1)

"""Builds the graph of an `Actor`, and checks it against the actor."""

import copy
from dataclasses import replace

import torch

from unity_gym._learning.networks import Actor, NetworkSpec
from unity_gym._spaces import ActionFormat
from unity_gym._specs import BehaviorSpec, observes_nothing
from unity_gym.onnx._export.actor_networks import add_actor
from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._export.inputs import check_sensors, declare_inputs, model_file
from unity_gym.onnx._export.outputs import add_actions
from unity_gym.onnx._export.trials import Differences, trials


def actor_bytes(actor: Actor, behavior: BehaviorSpec, package_version: str) -> bytes:
    """Return the actor as a model for that ML-Agents package. Equal weights give equal bytes.

    Raises:
        ValueError: Unity's models cannot take the behavior's sensors, the actor was made for
            another behavior, or the model does not act as the actor does.
    """
    check_sensors(replace(behavior, sensors=()) if observes_nothing(behavior) else behavior)
    _check_fit(actor.spec, behavior)
    actor, graph = copy.deepcopy(actor).cpu(), Graph()
    head = add_actor(graph, actor, declare_inputs(graph, behavior, package_version))
    add_actions(graph, ActionFormat(behavior.actions), head)
    data = model_file(graph, behavior, package_version)
    _check(data, actor, behavior)
    return data


def _check_fit(spec: NetworkSpec, behavior: BehaviorSpec) -> None:
    own, needed = (([s.shape for s in each.sensors], each.actions) for each in (spec, behavior))
    if own != needed:
        raise ValueError(
            f"The actor cannot be exported for {behavior.key!r}: its sensors and actions are "
            f"{own}, but the behavior's are {needed}."
        )


@torch.no_grad()
def _check(data: bytes, actor: Actor, behavior: BehaviorSpec) -> None:
    """Raise `ValueError` unless both act alike on random observations, each with its own memory."""
    differences, state = Differences(), None
    buffers_at = actor.encoder.buffers_at
    for sensors, masks, actual, memories in trials(data, behavior, buffers_at=buffers_at):
        before = torch.zeros(memories.shape) if state is None else state
        policy, state = actor(list(map(torch.from_numpy, sensors)), torch.from_numpy(masks), before)
        continuous, discrete = policy.mode()
        differences.add_choices(actual.discrete != discrete.numpy())
        differences.add_gap(actual.continuous - actor.env_actions(continuous).numpy())
        differences.add_gap(memories - state.numpy())
    differences.check("The actor", "the actor")

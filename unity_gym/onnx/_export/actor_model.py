"""Builds the graph of an `Actor`, and checks it against the actor."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from unity_gym._learning.networks import Actor, NetworkSpec
from unity_gym._spaces import ActionFormat
from unity_gym._specs import BehaviorSpec, observes_nothing
from unity_gym.onnx._export.actor_networks import add_actor
from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._export.inputs import check_sensors, declare_inputs, model_file
from unity_gym.onnx._export.outputs import add_actions
from unity_gym.onnx._export.trials import (
    Differences,
    random_masks,
    random_observations,
    trial_sizes,
)
from unity_gym.onnx._runtime.model import Model, input_name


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
    _check(Model(data, "The exported model"), actor, behavior)
    return data


def _check_fit(spec: NetworkSpec, behavior: BehaviorSpec) -> None:
    own, needed = (([s.shape for s in each.sensors], each.actions) for each in (spec, behavior))
    if own != needed:
        raise ValueError(
            f"The actor cannot be exported for {behavior.key!r}: its sensors and actions are "
            f"{own}, but the behavior's are {needed}."
        )


@torch.no_grad()
def _check(exported: Model, actor: Actor, behavior: BehaviorSpec) -> None:
    """Raise `ValueError` unless both act alike on random observations, each with its own memory."""
    spec, names = behavior.actions, list(map(input_name, behavior.sensors))
    random, differences = np.random.default_rng(0), Differences()
    steps, rows = trial_sizes(exported.memory_size)
    own_memories = torch.zeros(rows, exported.memory_size)
    memories = np.zeros((rows, 1, exported.memory_size), np.float32)
    for _ in range(steps):
        sensors, masks = _random_sensors(actor, rows, random), random_masks(spec, rows, random)
        actual, memories = exported.decide(names, sensors, masks, memories, True, spec)
        tensors = list(map(torch.from_numpy, sensors))
        policy, own_memories = actor(tensors, torch.from_numpy(masks), own_memories)
        continuous, discrete = policy.mode()
        differences.choices += int((actual.discrete != discrete.numpy()).any(axis=1).sum())
        differences.add_gap(actual.continuous - actor.env_actions(continuous).numpy())
        differences.add_gap(memories[:, 0] - own_memories.numpy())
    differences.check("The actor", "the actor")


def _random_sensors(
    actor: Actor, rows: int, random: np.random.Generator
) -> tuple[NDArray[Any], ...]:
    sensors = tuple(random_observations(sensor, rows, random) for sensor in actor.spec.sensors)
    for index in actor.encoder.buffers_at:  # half of a buffer is padding
        sensors[index][random.random(sensors[index].shape[:2]) < 0.5] = 0
    return sensors

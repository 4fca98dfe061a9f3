"""The parts that every exported model has: Unity's inputs, and the metadata."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import onnx

from unity_gym._connection.protocol.generations import is_before_package
from unity_gym._spaces import BehaviorSpaces
from unity_gym._specs import BehaviorSpec, SensorSpec, all_sensors
from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._runtime.barracuda import SWAP, attributes_of
from unity_gym.onnx._runtime.model import PACKAGE, UNREAD_INPUTS, input_name, input_shape


def checked_package(package: str | None) -> str | None:
    """Return `package`, or raise `ValueError` unless it is a version or None."""
    if not (package is None or (isinstance(package, str) and re.match(r"\d+\.\d+\.\d", package))):
        raise ValueError(
            f'package must be the version of com.unity.ml-agents, such as "2.0.1", not {package!r}.'
        )
    return package


def check_sensors(behavior: BehaviorSpec) -> None:
    """Raise `ValueError` unless a model can take the behavior's sensors."""
    if not behavior.sensors or any(sensor.states for sensor in behavior.sensors):
        raise ValueError(
            f"No model can be exported for the behavior {behavior.key!r}: it has a discrete state "
            "or no sensor, and Unity's models support neither."
        )


def declare_inputs(graph: Graph, behavior: BehaviorSpec, package: str) -> list[str]:
    """Declare the sensors and masks. Return the decoded sensors' values, images channel-first."""
    for_barracuda = is_before_package(package, 3)
    for sensor in all_sensors(behavior):
        graph.input(input_name(sensor), input_shape(sensor))
    if behavior.actions.branches:
        graph.input("action_masks", [sum(behavior.actions.branches)])
    return [
        _add_entity_transpose(graph, input_name(sensor), sensor.shape)
        if for_barracuda and len(sensor.shape) == 2 and sensor.shape[0] > 1 and sensor.shape[1]
        else input_name(sensor)
        for sensor in behavior.sensors
    ]


def add_inputs(graph: Graph, env_spaces: BehaviorSpaces, package: str) -> dict[str, str]:
    """Declare the sensors and masks. Return the env's observation by key, images channel-first."""
    inputs = declare_inputs(graph, env_spaces.behavior, package)
    sensors = env_spaces.observations.sensors
    if env_spaces.observations.is_flat:
        rows = []
        for sensor, name in zip(sensors, inputs, strict=True):
            if len(sensor.shape) > 1 and not all(sensor.shape):
                continue  # it adds nothing, and Reshape cannot infer a size from no values
            rows.append(as_row(graph, sensor, name))
        return {"": graph.concat(rows)}
    # The space cannot tell which sensors stay uint8: VecNormalize rewrites a Dict's in place.
    nothing = tuple(np.empty((0, *sensor.shape), sensor.dtype) for sensor in sensors)
    batch = env_spaces.observations.batch(nothing, 0)
    given = batch if isinstance(batch, dict) else {"": batch}
    names = {s.key if len(sensors) > 1 else "": n for s, n in zip(sensors, inputs, strict=True)}
    return {
        key: graph.op("Mul", names[key], 255) if part.dtype == np.uint8 else names[key]
        for key, part in given.items()
    }


def as_row(graph: Graph, sensor: SensorSpec, value: str) -> str:
    """Return a sensor's input as one row, in the order in which the envs flatten it."""
    value = graph.channels_last(value) if len(sensor.shape) == 3 else value
    return value if len(sensor.shape) == 1 else graph.flat(value)


def model_file(graph: Graph, behavior: BehaviorSpec, package: str) -> bytes:
    """Return the finished graph as a file for that package."""
    if is_before_package(package, 3):
        _check_for_barracuda(graph.needed_nodes(), package)
    unread = " ".join(map(input_name, behavior.skipped_sensors))
    return graph.serialized({UNREAD_INPUTS: unread, PACKAGE: package})


def _add_entity_transpose(graph: Graph, name: str, shape: Sequence[int]) -> str:
    """Return an input of (entities, features) in its true order. Barracuda stores it transposed."""
    return graph.reshape(graph.op("Transpose", name, perm=SWAP), [-1, *shape])


def _check_for_barracuda(nodes: Iterable[onnx.NodeProto], package: str) -> None:
    """Raise `ValueError` at a node that Barracuda computes wrongly or not at all."""
    for node in nodes:
        attributes = attributes_of(node)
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

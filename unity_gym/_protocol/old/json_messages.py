"""The JSON of API-1 to API-3: hellos and states in, actions out."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym import _schema as schema
from unity_gym._protocol.old.brains import Brain, BrainReader
from unity_gym._ticks import Records
from unity_gym.errors import ProtocolError

_RENAMED_IN_API_3 = {
    "stateSize": "vectorObservationSize",
    "stateSpaceType": "vectorObservationSpaceType",
    "actionSize": "vectorActionSize",
    "actionSpaceType": "vectorActionSpaceType",
    "states": "vectorObservations",
    "actions": "previousVectorActions",
}
_TEXTS = {"text": "textObservations", "previous_text": "previousTextActions"}
_FLOATS = {"previous_actions": "previousVectorActions", "memories": "memories"}


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn whatever goes wrong in taking JSON apart into a `ProtocolError`."""
    try:
        yield
    except KeyError as error:
        raise ProtocolError(f"The player's {what} lacks {error}.") from None
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise ProtocolError(f"The player's {what} is malformed: {error}.") from None


def brains_of(hello: Mapping[str, Any]) -> list[Brain]:
    """Return the brains that a hello lists. In API-1, Python controls them all."""
    names = hello["brainNames"]
    external = hello.get("externalBrainNames", names)
    return [
        Brain(
            name=str(name),
            is_external=name in external,
            vector_size=int(brain["vectorObservationSize"]),
            stack=int(brain.get("numStackedVectorObservations", 1)),
            has_discrete_state=brain["vectorObservationSpaceType"] == schema.DISCRETE,
            cameras=tuple(
                (int(camera["height"]), int(camera["width"]), 1 if camera["blackAndWhite"] else 3)
                for camera in brain["cameraResolutions"] or ()
            ),
            action_sizes=(int(brain["vectorActionSize"]),),
            has_discrete_actions=brain["vectorActionSpaceType"] == schema.DISCRETE,
            memory_size=int(brain.get("memorySize", 0)),
        )
        for name, brain in zip(names, map(_renamed, hello["brainParameters"]), strict=True)
    ]


def records_of(
    reader: BrainReader, state: Mapping[str, Any], pictures: Sequence[Sequence[bytes]]
) -> Records:
    """Return the records in one brain's state, which has at least one agent."""
    state, count = _renamed(state), len(state["agents"])

    def column(values: Any, dtype: type) -> NDArray[Any]:
        return np.array(values, dtype).reshape(count)

    extras = {name: column(state[key], object) for name, key in _TEXTS.items() if state.get(key)}
    for name, key in _FLOATS.items():
        if state.get(key) is not None:
            extras[name] = np.array(state[key], np.float32).reshape(count, len(state[key]) // count)
    vectors = np.array(state["vectorObservations"] or (), np.float32)
    return Records(
        reader.behavior,
        column(state["agents"], np.int32),
        reader.observations(count, vectors, pictures),
        column(state["rewards"], np.float32).astype(np.float64),
        np.zeros(count),
        np.zeros(count, np.int32),
        column(state["dones"], np.bool_),
        column(state.get("maxes", [False] * count), np.bool_),
        np.ones((count, sum(reader.behavior.actions.branches)), np.bool_),
        extras,
    )


def framed_actions(answers: Mapping[str, Mapping[str, NDArray[Any]]]) -> bytes:
    """Return API-3's action message. Every brain needs an entry under every key."""
    keys = {"vector_action": "vector", "memory": "memories", "text_action": "text"}
    return compact(
        {
            key: {brain: np.ravel(rows.get(name, ())).tolist() for brain, rows in answers.items()}
            for key, name in keys.items()
        }
    )


def bare_actions(
    answers: Mapping[str, Mapping[str, NDArray[Any]]], brains: Sequence[Brain]
) -> bytes:
    """Return the action message of API-1 and API-2, where memories and values are required."""
    message: dict[str, dict[str, list[float]]] = {"action": {}, "memory": {}, "value": {}}
    for brain in brains:
        rows = answers.get(brain.name, {"vector": np.empty(0)})
        count = len(rows["vector"])
        message["action"][brain.name] = _short(rows["vector"])
        memories = rows.get("memories", np.zeros((count, brain.memory_size)))
        message["memory"][brain.name] = _short(memories)
        message["value"][brain.name] = _short(rows.get("values", np.zeros(count)))
    return compact(message)


def compact(message: Mapping[str, Any]) -> bytes:
    """Return JSON with no spaces."""
    return json.dumps(message, separators=(",", ":")).encode()


def _short(floats: NDArray[Any]) -> list[float]:
    """Return numbers with just the digits that tell one float32 from the next."""
    shortest = floats.ravel().astype(str).astype(float).tolist()
    return [number or 0 for number in shortest]


def _renamed(message: Mapping[str, Any]) -> dict[str, Any]:
    return {_RENAMED_IN_API_3.get(key, key): value for key, value in message.items()}

"""The JSON of API-1 to API-3: hellos and states in, actions out."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym import _schema as schema
from unity_gym._connection.protocol.envelope import check_distinct
from unity_gym._connection.protocol.limits import check_padded_bytes
from unity_gym._connection.protocol.old.brains import Brain, BrainReader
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
_BRAIN_DEFAULTS = {"numStackedVectorObservations": 1, "memorySize": 0}
_TEXTS = {"text": "textObservations", "previous_text": "previousTextActions"}
_FLOATS = {"previous_actions": "previousVectorActions", "memories": "memories"}


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn whatever goes wrong in taking JSON apart into a `ProtocolError`."""
    try:
        yield
    except KeyError as error:
        raise ProtocolError(f"The player's {what} lacks {error}.") from None
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise ProtocolError(f"The player's {what} is malformed: {error}.") from None


def parameters_of(hello: Mapping[str, Any]) -> dict[str, float]:
    """Return the game's own parameters."""
    given = single(hello, "resetParameters", dict) if hello.get("resetParameters") else {}
    values = listed({"resetParameters": [*given.values()]}, "resetParameters", float, int)
    return dict(zip(given, map(float, values), strict=True))


def brains_of(hello: Mapping[str, Any]) -> list[Brain]:
    """Return the brains that a hello lists. In API-1, Python controls them all."""
    names = listed(hello, "brainNames", str)
    check_distinct("brain", names)
    external = set(listed({"externalBrainNames": names, **hello}, "externalBrainNames", str))
    described = listed(hello, "brainParameters", dict)
    if len(described) != len(names):
        raise ValueError(f"it names {len(names)} brains, and describes {len(described)}")
    return [
        _brain(name, name in external, _BRAIN_DEFAULTS | _renamed(brain))
        for name, brain in zip(names, described, strict=True)
    ]


def records_of(
    reader: BrainReader, state: Mapping[str, Any], pictures: Sequence[Sequence[bytes]]
) -> Records:
    """Return the records in one brain's state, which has at least one agent."""
    count, choices = len(state["agents"]), sum(reader.behavior.actions.branches)
    state = {"maxes": [False] * count, **_renamed(state)}
    check_padded_bytes("action masks", count, choices)

    def column(key: str, dtype: type, *kinds: type) -> NDArray[Any]:
        values = listed(state, key, *kinds) if kinds else floats(state, key)
        if len(values) != count:
            raise ValueError(f"{key!r} has {len(values)} values for {count} agents")
        return np.array(values, dtype)

    extras = {
        name: column(key, object, str, type(None)) for name, key in _TEXTS.items() if state.get(key)
    }
    for name, key in _FLOATS.items():
        if state.get(key) is not None:
            if len(values := floats(state, key)) % count:
                raise ValueError(f"{key!r} has {len(values)} values for {count} agents")
            extras[name] = values.reshape(count, len(values) // count)
    if not all(-(2**31) <= agent < 2**31 for agent in state["agents"]):
        raise ValueError("an agent's id does not fit 32 bits")
    return Records(
        reader.behavior,
        column("agents", np.int32, int),
        reader.observations(count, floats(state, "vectorObservations"), pictures),
        column("rewards", np.float64),
        np.zeros(count),
        np.zeros(count, np.int32),
        column("dones", np.bool_, bool),
        column("maxes", np.bool_, bool),
        np.ones((count, choices), np.bool_),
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


def _short(numbers: NDArray[Any]) -> list[float]:
    """Return numbers with just the digits that tell one float32 from the next."""
    shortest = numbers.ravel().astype(str).astype(float).tolist()
    return [number or 0 for number in shortest]


def _renamed(message: Mapping[str, Any]) -> dict[str, Any]:
    return {_RENAMED_IN_API_3.get(key, key): value for key, value in message.items()}


def _brain(name: str, is_external: bool, brain: Mapping[str, Any]) -> Brain:
    def is_discrete(key: str) -> bool:
        if (kind := single(brain, key, int)) not in (schema.DISCRETE, schema.CONTINUOUS):
            raise ValueError(f"{key!r} is {kind}, which is no type of space")
        return bool(kind == schema.DISCRETE)

    cameras = listed(brain, "cameraResolutions", dict) if brain["cameraResolutions"] else []
    return Brain(
        name=name,
        is_external=is_external,
        vector_size=single(brain, "vectorObservationSize", int),
        stack=single(brain, "numStackedVectorObservations", int),
        has_discrete_state=is_discrete("vectorObservationSpaceType"),
        cameras=tuple(map(_camera, cameras)),
        action_sizes=(single(brain, "vectorActionSize", int),),
        has_discrete_actions=is_discrete("vectorActionSpaceType"),
        memory_size=single(brain, "memorySize", int),
    )


def _camera(camera: Mapping[str, Any]) -> tuple[int, int, int]:
    channels = 1 if single(camera, "blackAndWhite", bool) else 3
    return single(camera, "height", int), single(camera, "width", int), channels


_WORDS_FOR_FLOATS = ("NaN", "Infinity", "-Infinity")  # Unity's JSON library writes these as strings


def single(message: Mapping[str, Any], key: str, *kinds: type) -> Any:
    """Return the value under `key`, or raise `TypeError` unless it is of one of these kinds."""
    if type(value := message[key]) not in kinds:
        raise TypeError(f"{key!r} holds {value!r:.40} in place of {kinds[0].__name__}")
    return value


def listed(message: Mapping[str, Any], key: str, *kinds: type) -> list[Any]:
    """Return the list under `key`, or raise `TypeError` unless its items are of these kinds."""
    values: list[Any] = single(message, key, list)
    if not set(map(type, values)).issubset(kinds):
        for value in values:
            if not (float in kinds and value in _WORDS_FOR_FLOATS):
                single({key: value}, key, *kinds)
    return values


def floats(message: Mapping[str, Any], key: str) -> NDArray[np.float32]:
    """Return the numbers under `key`. Null is an empty list."""
    values = [] if message[key] is None else listed(message, key, float, int)
    with np.errstate(over="raise"):
        return np.array(values, np.float64).astype(np.float32)

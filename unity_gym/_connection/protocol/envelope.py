"""The envelope of every gRPC generation's requests, and the bytes of a reply."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from unity_gym import _schema as schema
from unity_gym._connection.protocol.generations import Generation
from unity_gym._connection.protocol.limits import checked_reply
from unity_gym._ticks import Actions, DisconnectedError
from unity_gym.errors import ProtocolError

CLOSING_REPLY: bytes = schema.UnityMessage(header={"status": schema.CLOSING}).SerializeToString()


def parsed(kind: Any, data: bytes | memoryview) -> Any:
    """Return the message of this class in `data`, or raise `ProtocolError`."""
    try:
        return kind.FromString(data)
    except DecodeError as error:
        raise ProtocolError(f"The player sent a message that is not ML-Agents': {error}") from None


def check_distinct(what: str, names: Sequence[str]) -> None:
    """Raise `ProtocolError` if one message repeats a name, so that one entry would hide another."""
    if len(set(names)) < len(names):
        ((name, _),) = Counter(names).most_common(1)
        raise ProtocolError(f"The player sent the {what} {name!r} twice in one message.")


def output_of(kind: Any, data: bytes | memoryview) -> Any:
    """Return a request's `unity_output`, or raise `DisconnectedError` if the player closes."""
    request = parsed(kind, data)
    if request.header.status != schema.GO_ON:
        if not request.header.status:
            raise ProtocolError(
                "The player sent a message that is not ML-Agents': it has no status."
            )
        raise DisconnectedError("The player said that it is closing.")
    return request.unity_output


def encode_reply(
    generation: Generation, command: int, actions: Mapping[str, Actions], side_channel: bytes
) -> bytes:
    """Return the reply that carries a command, with its actions and side-channel frames."""
    reply = schema.UnityMessage()
    reply.header.status = schema.GO_ON
    body = reply.unity_input.rl_input
    body.SetInParent()  # even if empty: without it Unity gives later actions to the wrong agents
    body.command = command
    body.side_channel = side_channel
    for key, batch in actions.items():
        add = body.agent_actions.add(key=key).value.actions.add
        if generation.split_actions:
            continuous = batch.continuous.astype("<f4", copy=False)
            for floats, choices in zip(continuous, batch.discrete.tolist(), strict=True):
                add(continuous=floats.tobytes(), discrete=choices)
        else:
            for floats in np.hstack([batch.continuous, batch.discrete]).astype("<f4"):
                add(vector_actions=floats.tobytes())
    return checked_reply(reply.SerializeToString())

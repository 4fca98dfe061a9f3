"""Commands and actions as the bytes of a gRPC reply."""

from collections.abc import Mapping

import numpy as np

from unity_gym import _schema as schema
from unity_gym._protocol.generations import Generation
from unity_gym._protocol.limits import checked_reply
from unity_gym._ticks import Actions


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

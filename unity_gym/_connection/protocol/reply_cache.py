"""A shortcut for the usual reply: its bytes are the same every time, but for the actions."""

from collections.abc import Mapping
from operator import attrgetter

import numpy as np

from unity_gym import _schema as schema
from unity_gym._connection.protocol.envelope import encode_reply
from unity_gym._connection.protocol.generations import Generation
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions

_ONE_BYTE_CHOICES = 128
_MAX_CACHED_REPLIES = 32
_discrete = attrgetter("discrete")


class ReplyCache:
    """Encodes steps that carry no side-channel bytes, exactly as `encode_reply` does."""

    def __init__(self, generation: Generation, behaviors: Mapping[str, BehaviorSpec]) -> None:
        self._generation = generation
        self._behaviors = behaviors
        self._replies: dict[tuple[object, ...], _CachedReply] = {}  # by the keys, and their rows

    def encode(self, actions: Mapping[str, Actions]) -> bytes:
        """Return the reply for these actions."""
        layout = (*actions, *map(len, map(_discrete, actions.values())))
        if cached := self._replies.get(layout):
            return cached.filled(actions)
        reply = encode_reply(self._generation, schema.STEP, actions, b"")
        branches = [size for key in actions for size in self._behaviors[key].actions.branches]
        if self._generation.split_actions and max(branches, default=0) <= _ONE_BYTE_CHOICES:
            if len(self._replies) == _MAX_CACHED_REPLIES:
                del self._replies[next(iter(self._replies))]
            self._replies[layout] = _CachedReply(reply, actions)
        return reply


class _CachedReply:
    """A reply, with array views of the places where its actions lie."""

    def __init__(self, reply: bytes, actions: Mapping[str, Actions]) -> None:
        self._data = bytearray(reply)
        self._action_views = []
        # Each list of actions ends its entry, and the last entry ends the reply.
        body = schema.UnityMessage.FromString(reply).unity_input.rl_input
        body_start = len(reply) - body.ByteSize()
        while body.agent_actions:
            entry = body.agent_actions[-1]
            end, batch = body_start + body.ByteSize(), actions[entry.key]
            rows = np.frombuffer(self._data, np.uint8)[end - entry.value.ByteSize() : end]
            rows = rows.reshape(len(batch.discrete), -1)
            choices_size = schema.AgentAction(discrete=entry.value.actions[0].discrete).ByteSize()
            floats_end = rows.shape[1] - choices_size
            floats = rows[:, floats_end - 4 * batch.continuous.shape[1] : floats_end].view("<f4")
            choices = rows[:, rows.shape[1] - batch.discrete.shape[1] :]
            self._action_views.append((entry.key, floats, choices))
            del body.agent_actions[-1]

    def filled(self, actions: Mapping[str, Actions]) -> bytes:
        for key, floats, choices in self._action_views:
            if floats.size:
                floats[...] = actions[key].continuous
            if choices.size:
                choices[...] = actions[key].discrete
        return bytes(self._data)

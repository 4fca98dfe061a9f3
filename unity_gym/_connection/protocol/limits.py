"""Refuses sizes before the memory for them is taken. `docs/guides/servers.md` lists the limits."""

import math
from collections.abc import Mapping, Sequence

from unity_gym._reporting import NO_FLAG, in_python
from unity_gym._specs import ActionSpec
from unity_gym._ticks import Actions
from unity_gym.errors import ProtocolError, SceneError

MAX_REPLY_BYTES = 4 * 2**20  # Unity leaves gRPC's default for what it receives
_MAX_ACTION_VALUES = MAX_REPLY_BYTES // 4
_MAX_PADDED_BYTES = 256 * 2**20
_MAX_SENSORS = 1024
_ENVELOPE_BYTES = 24
_ENGINE_SETTINGS_BYTES = 488


def checked_action_spec(behavior: str, spec: ActionSpec) -> ActionSpec:
    """Return `spec`, or raise `ProtocolError` if no game could have it."""
    if spec.continuous < 0 or min(spec.branches, default=1) < 1:
        raise ProtocolError(
            f"{behavior!r} declares {spec}. In Unity, give each branch a size above 0."
        )
    if spec.continuous + sum(spec.branches) > _MAX_ACTION_VALUES:
        raise ProtocolError(
            f"{behavior!r} declares over {_MAX_ACTION_VALUES:,} continuous actions and choices."
        )
    return spec


def check_sensor_count(behavior: str, count: int) -> None:
    """Raise `ProtocolError` for more sensors than a game could have."""
    if count > _MAX_SENSORS:
        raise ProtocolError(f"{behavior!r} has {count:,} sensors. The limit is {_MAX_SENSORS:,}.")


def check_image_bytes(sensor: str, agents: int, shape: tuple[int, ...], limit: int) -> None:
    """Raise `ProtocolError` if one tick's images of a sensor would take too much memory."""
    height, width, channels = shape
    if (size := agents * height * width * 3 * math.ceil(max(channels, 1) / 3)) > limit:
        advice = in_python(
            f"If that is right, raise max_image_bytes from {limit:,}.",
            "Leave it out with --sensor.",
        )
        raise ProtocolError(
            f"{sensor} sent {agents} images of shape {shape}, which decode to {size:,} bytes. "
            + advice
        )


def check_declared_floats(what: str, shape: Sequence[int], limit: int) -> None:
    """Raise `ProtocolError` for a shape that no message could fill. Its space takes memory too."""
    if 4 * math.prod(side or 1 for side in shape) > limit:
        raise ProtocolError(
            f"{what} declares the shape {list(shape)}, which no message of {limit:,} bytes can "
            f"hold. {in_python('If that is right, raise max_message_bytes.', NO_FLAG)}"
        )


def check_padded_bytes(what: str, agents: int, row_bytes: int) -> None:
    """Raise `ProtocolError` if rows that Python fills in itself would take too much memory."""
    if agents * row_bytes > _MAX_PADDED_BYTES:
        raise ProtocolError(
            f"The {what} of {agents:,} agents would take over {_MAX_PADDED_BYTES:,} bytes."
        )


def most_reply_bytes(actions: Mapping[str, Actions]) -> int:
    """Return a bound on what a reply takes besides the caller's side-channel messages."""
    size = _ENVELOPE_BYTES + (0 if actions else _ENGINE_SETTINGS_BYTES)  # as in a first reply
    for key, own in actions.items():
        floats, choices = own.continuous, own.discrete
        one_agent = _field(_field(4 * floats.shape[1]) + _field(4 * choices.shape[1]))
        size += _field(_field(len(key.encode())) + _field(len(floats) * one_agent))
    return size


def _field(payload: int) -> int:
    """Return the size of a protobuf field: its tag, its length, and the payload."""
    return 1 + max(1, math.ceil(payload.bit_length() / 7)) + payload


def checked_reply(reply: bytes) -> bytes:
    """Return `reply`, or raise `SceneError` if Unity would refuse it and quit."""
    if len(reply) > MAX_REPLY_BYTES:
        raise SceneError(
            f"A reply takes {len(reply):,} bytes, and Unity accepts only {MAX_REPLY_BYTES:,} "
            "(4 MiB). Spread the agents over more players, or send smaller side-channel "
            "messages."
        )
    return reply

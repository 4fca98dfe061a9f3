"""The envelope that every gRPC generation puts around its messages."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from google.protobuf.message import DecodeError

from unity_gym import _schema as schema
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
    """Return a request's `unity_output`, or raise `ConnectionError` if it says goodbye."""
    request = parsed(kind, data)
    if request.header.status != schema.GO_ON:
        if not request.header.status:
            raise ProtocolError(
                "The player sent a message that is not ML-Agents': it has no status."
            )
        raise ConnectionAbortedError("The player said that it is closing.")
    return request.unity_output

"""Tells a player's generation from the first thing that it sends."""

from unity_gym import _schema as schema
from unity_gym._protocol.conversation import Conversation
from unity_gym._protocol.grpc import GrpcConversation
from unity_gym._protocol.old.grpc_dialogue import OldGrpcConversation
from unity_gym._protocol.old.socket_dialogue import SocketConversation
from unity_gym._protocol.requests import output_of

GRPC_PATHS = (schema.EXCHANGE_PATH, schema.OLD_EXCHANGE_PATH)


def conversation_for(path: str, first: bytes | memoryview) -> type[Conversation]:
    """Return the class that can be fed `first`. `path` is the gRPC method, or empty for JSON."""
    if not path:
        return SocketConversation
    version = output_of(schema.OldMessage, first).init_output.version
    return OldGrpcConversation if version.startswith(("API-", "0.")) else GrpcConversation

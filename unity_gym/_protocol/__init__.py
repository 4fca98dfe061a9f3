"""Bytes to ticks and actions to bytes, with no I/O. Generations differ only in here."""

from unity_gym._protocol.conversation import Conversation, Greeting
from unity_gym._protocol.detection import GRPC_PATHS, conversation_for
from unity_gym._protocol.grpc import GrpcConversation
from unity_gym._protocol.limits import MAX_REPLY_BYTES

__all__ = [
    "GRPC_PATHS",
    "MAX_REPLY_BYTES",
    "Conversation",
    "Greeting",
    "GrpcConversation",
    "conversation_for",
]

"""Bytes to ticks and actions to bytes, with no I/O. Generations differ only in here."""

from unity_gym._protocol.conversation import Conversation, Greeting
from unity_gym._protocol.detection import GRPC_PATHS, conversation_for
from unity_gym._protocol.grpc import GrpcConversation

__all__ = ["GRPC_PATHS", "Conversation", "Greeting", "GrpcConversation", "conversation_for"]

"""Converts bytes to ticks, and actions to bytes. The generations differ only in here.

A codec opens no socket. It is fed the player's bytes, and is given a function that sends its own.
"""

from unity_gym import _schema as schema
from unity_gym._connection.protocol.codec import Capabilities, Codec, InitConfig
from unity_gym._connection.protocol.envelope import output_of
from unity_gym._connection.protocol.grpc_codec import GrpcCodec
from unity_gym._connection.protocol.old.json_codec import SocketCodec
from unity_gym._connection.protocol.old.old_grpc_codec import OldGrpcCodec
from unity_gym._connection.protocol.side_channel_manager import SideChannelManager

GRPC_PATHS = (schema.EXCHANGE_PATH, schema.OLD_EXCHANGE_PATH)


def codec_for(path: str, first: bytes | memoryview) -> type[Codec]:
    """Return the class that can be fed `first`. `path` is the gRPC method, or empty for JSON."""
    if not path:
        return SocketCodec
    version = output_of(schema.OldMessage, first).init_output.version
    return OldGrpcCodec if version.startswith(("API-", "0.")) else GrpcCodec

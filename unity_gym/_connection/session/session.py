"""One launch of a player: its endpoint, joined to the codec of its generation."""

import socket
from collections.abc import Collection

from unity_gym._connection.process import Stage
from unity_gym._connection.protocol import Codec, InitConfig, codec_for
from unity_gym._connection.session.endpoints import PlayerEndpoint
from unity_gym._options import DecodingOptions
from unity_gym._reporting import Warnings
from unity_gym._ticks import Tick


class Session:
    """Turns what a player sends into ticks. Replies go through `codec`.

    Attributes:
        codec: It exists once the player has connected.
        stage: How far the player has come, for error messages.
    """

    codec: Codec

    def __init__(
        self,
        endpoint: PlayerEndpoint,
        config: InitConfig,
        decoding: DecodingOptions,
        warnings: Warnings,
    ) -> None:
        self.endpoint = endpoint
        self.config = config
        self.stage = Stage.CONNECTING
        self._decoding = decoding
        self._warnings = warnings

    def read(self, ready: Collection[socket.socket]) -> Tick | None:
        """Take in what has come on the `ready` sockets, and return the tick if that completes one.

        Raises `DisconnectedError` if the player has left, and `ProtocolError` if it is malformed.
        """
        if (data := self.endpoint.read(ready)) is None:
            return None
        if self.stage is Stage.CONNECTING:
            self.stage = Stage.HANDSHAKE
            kind = codec_for(self.endpoint.path, data)
            self.codec = kind(self.endpoint.send, self.config, self._decoding, self._warnings)
        tick = self.codec.feed(data)
        if tick is not None:
            self.stage = Stage.RUNNING
        elif self.stage is Stage.HANDSHAKE and self.codec.is_handshake_done:
            self.stage = Stage.FIRST_TICK
        return tick

"""The protocol from 1.0.0 on. Unity makes a gRPC call, which stays open until Python replies."""

from collections.abc import Mapping, Sequence
from typing import Any

from unity_gym import _schema as schema
from unity_gym._connection.protocol.codec import Codec
from unity_gym._connection.protocol.envelope import CLOSING_REPLY, encode_reply, output_of
from unity_gym._connection.protocol.generations import NEWEST, Generation, identify
from unity_gym._connection.protocol.records import RecordReader
from unity_gym._connection.protocol.reply_cache import ReplyCache
from unity_gym._connection.protocol.side_channel_frames import pack, unpack
from unity_gym._reporting import one_line
from unity_gym._ticks import Actions, Tick
from unity_gym._version import __version__
from unity_gym.side_channels._engine import EngineConfig, setting_messages
from unity_gym.side_channels._messages import Message
from unity_gym.side_channels._parameters import PARAMETERS_ID, read_parameter


class GrpcCodec(Codec):
    """Two calls of handshake, and then a tick in every call."""

    _calls = 0
    _unsent: Sequence[Message] = ()  # until the next reset
    _generation: Generation
    _reader: RecordReader
    _replies: ReplyCache

    def feed(self, data: bytes | memoryview) -> Tick | None:
        """Take in one whole request."""
        output = output_of(schema.UnityMessage, data)
        self._calls += 1
        if self._calls == 1:
            self._handshake(output.init_output)
        elif self._calls == 2:
            self.is_handshake_done = True
            if self._config.defers_reset:
                self._unsent = self._config.messages
                self.is_reset_deferred = self.has_pending_parameters = True
                return Tick({}, ())
            self.reset([*setting_messages(self._config.engine), *self._config.messages])
        else:
            tick = self._reader.read(output, data)
            if side_channel := output.rl_output.side_channel:
                self.inbox += unpack(side_channel)
            return tick
        return None

    def step(self, actions: Mapping[str, Actions], messages: Sequence[Message]) -> None:
        """Send the actions and the messages."""
        if messages:
            self._send(encode_reply(self._generation, schema.STEP, actions, self._pack(messages)))
        else:
            self._send(self._replies.encode(actions))

    def reset(self, messages: Sequence[Message]) -> None:
        """Send the messages, which Unity handles before it resets."""
        messages, self._unsent = [*self._unsent, *messages], ()
        self.is_reset_deferred = self.has_pending_parameters = False
        self._send(encode_reply(self._generation, schema.RESET, {}, self._pack(messages)))

    def set_engine(self, engine: EngineConfig) -> None:
        """Keep the settings for the next reset."""
        self._unsent, self.has_pending_parameters = [*self._unsent, *setting_messages(engine)], True

    def quit(self) -> None:
        """Send the closing status."""
        self._send(CLOSING_REPLY)

    def _handshake(self, hello: Any) -> None:
        self._generation = identify(hello.communication_version, hello.package_version)
        self.protocol_version = hello.communication_version
        self.package_version = hello.package_version
        self._reader = RecordReader(self._generation, self._decoding, self.behaviors)
        self._replies = ReplyCache(self._generation, self.behaviors)
        reply = schema.UnityMessage(header={"status": schema.GO_ON})
        welcome = reply.unity_input.init_input
        welcome.seed = self._config.seed
        welcome.num_areas = self._config.num_areas
        welcome.communication_version = NEWEST
        welcome.package_version = __version__
        for capability in welcome.capabilities.DESCRIPTOR.fields:
            setattr(welcome.capabilities, capability.name, True)
        self._send(reply.SerializeToString())

    def _pack(self, messages: Sequence[Message]) -> bytes:
        if not self._generation.samplers and any(map(_is_sampler, messages)):
            self._warnings.once(
                "samplers",
                f"This build's ML-Agents package, {one_line(self.package_version)}, ignores "
                "parameter samplers. They need package 1.2.0 or later. Sample the values in "
                "Python, and set the parameters to numbers.",
            )
        return pack(messages)


def _is_sampler(message: Message) -> bool:
    return message.channel_id == PARAMETERS_ID and read_parameter(message.payload)[1] is None

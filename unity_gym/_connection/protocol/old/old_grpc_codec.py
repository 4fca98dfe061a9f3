"""The gRPC protocol from API-4 to 0.16.0."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from unity_gym import _schema as schema
from unity_gym._connection.protocol.envelope import CLOSING_REPLY, check_distinct, output_of
from unity_gym._connection.protocol.generations import BEFORE_1_0
from unity_gym._connection.protocol.limits import checked_reply
from unity_gym._connection.protocol.old import proto_messages, releases
from unity_gym._connection.protocol.old.brains import Brain
from unity_gym._connection.protocol.old.old_codec import OldCodec
from unity_gym._connection.protocol.records import RecordReader
from unity_gym._ticks import Actions, Tick
from unity_gym._version import __version__
from unity_gym.side_channels._messages import Message


class OldGrpcCodec(OldCodec):
    """Two calls of handshake, and then a tick in every call."""

    _calls = 0
    _resets_again = False
    _record_reader: RecordReader
    _unseen_brains: dict[str, Brain]  # until a record shows their cameras

    def feed(self, data: bytes | memoryview) -> Tick | None:
        """Take in one whole request."""
        self._calls += 1
        if self._calls == 1:
            self._handshake(output_of(schema.OldMessage, data).init_output)
            return None
        if self._calls == 2:
            output_of(schema.OldMessage, data)
            self.is_handshake_done = True
            self._settings.add(self._config.messages)
            loses = self._release in releases.LOSES_FIRST_PARAMETERS
            self._resets_again = loses and bool(self._settings.reset_parameters)
            self._reply(schema.RESET, {}, {} if loses else self._reset_parameters())
            return None
        has_observations = self._release in releases.HAS_OBSERVATION_MESSAGES
        tick = self._read_observations(data) if has_observations else self._read_brains(data)
        if self._resets_again:
            self._resets_again = False
            self.reset(())
            return None
        return tick

    def step(self, actions: Mapping[str, Actions], messages: Sequence[Message]) -> None:
        """Send the actions, and the messages that can travel with a step."""
        self._settings.add(messages)
        self._reply(schema.STEP, self._answers(actions), {})

    def reset(self, messages: Sequence[Message]) -> None:
        """Send the messages, and all parameters that were waiting."""
        self._settings.add(messages)
        self._reply(schema.RESET, {}, self._reset_parameters())

    def quit(self) -> None:
        """Send the closing status."""
        self._send(CLOSING_REPLY)

    def _handshake(self, hello: Any) -> None:
        self.package_version = hello.package_version
        listed = {entry.key: entry.value for entry in hello.environment_parameters.float_parameters}
        self._identify(hello.version, releases.GRPC, listed)
        self._record_reader = RecordReader(BEFORE_1_0, self._decoding, self.behaviors)
        self._unseen_brains = {}
        if self._release not in releases.HAS_OBSERVATION_MESSAGES:
            self._note_brains(hello)
        reply = schema.OldMessage(header={"status": schema.GO_ON})
        welcome = reply.unity_input.init_input
        welcome.seed = self._config.seed
        if self._release in releases.TAKES_VERSIONS:
            welcome.communication_version, welcome.package_version = hello.version, __version__
        self._send(reply.SerializeToString())

    def _note_brains(self, init_output: Any) -> None:
        for data in init_output.brain_parameters:
            brain = proto_messages.brain_of(data, self._release)
            if self._release in releases.DESCRIBES_CAMERAS_IN_RECORDS:
                # From here on, only brains that Python controls are sent at all.
                self._unseen_brains[brain.name] = replace(brain, is_external=True)
            else:
                self._learn(brain)

    def _read_brains(self, data: bytes | memoryview) -> Tick:
        output = output_of(schema.OldMessage, data)
        self._note_brains(output.init_output)
        check_distinct("brain", [entry.key for entry in output.rl_output.agent_infos])
        lists = []
        for entry in output.rl_output.agent_infos:
            if records := entry.value.records[:]:
                if (brain := self._unseen_brains.pop(entry.key, None)) is not None:
                    self._learn(replace(brain, cameras=proto_messages.cameras_of(records[0])))
                lists.append(proto_messages.records_of(self._reader(entry.key), records))
        keys = [*self.behaviors, *self._unseen_brains]
        return self._tick(lists, keys, output.rl_output.global_done)

    def _read_observations(self, data: bytes | memoryview) -> Tick:
        output = output_of(schema.UnityMessage, data)
        self.inbox += self._settings.read_frames(output.rl_output.side_channel)
        tick = self._record_reader.read(output, data)
        return self._tick(tick.records.values(), tick.behavior_keys, scene_done=False)

    def _reply(
        self,
        command: int,
        answers: Mapping[str, Mapping[str, NDArray[Any]]],
        parameters: Mapping[str, float],
    ) -> None:
        reply = schema.OldMessage(header={"status": schema.GO_ON})
        body = reply.unity_input.rl_input
        body.SetInParent()  # up to API-10, a reply without it means QUIT
        body.command = command
        if self._release in releases.HAS_SIDE_CHANNELS:
            body.side_channel = self._settings.take_frames()
        else:
            body.is_training = self._settings.is_training
            if command == schema.RESET:
                body.environment_parameters.SetInParent()  # API-11 and API-12 throw without it
            for name, value in parameters.items():
                body.environment_parameters.float_parameters.add(key=name, value=value)
        for key, rows in answers.items():
            _add_actions(body.agent_actions.add(key=key).value.actions, rows)
        self._send(checked_reply(reply.SerializeToString()))


def _add_actions(actions: Any, rows: Mapping[str, NDArray[Any]]) -> None:
    for row, vector in enumerate(rows["vector"].astype("<f4")):
        action = actions.add(vector_actions=vector.tobytes())
        if "text" in rows:
            action.text_actions = rows["text"][row]
        if "memories" in rows:
            action.memories = rows["memories"][row].astype("<f4").tobytes()
        if "values" in rows:
            action.value = rows["values"].item(row)

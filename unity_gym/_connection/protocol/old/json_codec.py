"""The protocol of API-1 to API-3: JSON over a plain socket, each side in turn."""

import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from unity_gym._connection.protocol.old import json_messages, releases
from unity_gym._connection.protocol.old.dones import episode_ends_of, joined
from unity_gym._connection.protocol.old.json_messages import listed
from unity_gym._connection.protocol.old.old_codec import OldCodec
from unity_gym._connection.protocol.old.stream import LENGTH, Reading, Stream, json_object
from unity_gym._ticks import Actions, Records, Tick
from unity_gym.errors import ProtocolError, SceneError
from unity_gym.side_channels._messages import Message

_UNITYS_BUFFER_BYTES = 12_000  # it takes a bare message in one read
_HELLO_PAUSE_SECONDS = 0.25
_END_MARKERS = {b"END_OF_MESSAGE:True": True, b"END_OF_MESSAGE:False": False}


class SocketCodec(OldCodec):
    """Each command is answered with a prompt for its content, and that with a round of states."""

    _exchange: Generator[Tick | None, None, None] | None = None
    _stream: Stream
    _prompt: bytes
    _content: bytes

    def feed(self, data: bytes | memoryview) -> Tick | None:
        """Take in any piece of the stream."""
        if self._exchange is None:
            self._stream = Stream(self._decoding.max_message_bytes)
            self._exchange = self._read_ticks()
        self._stream.add(data)
        return next(self._exchange)

    def step(self, actions: Mapping[str, Actions], messages: Sequence[Message]) -> None:
        """Send the command. The actions follow when Unity asks for them."""
        self._settings.add(messages)
        answers = self._answers(actions)
        if self._release in releases.FRAMES_EVERYTHING:
            content = json_messages.framed_actions(answers)
            content = LENGTH.pack(len(content)) + content
        else:
            brains = [self._readers[key].brain for key in self.behaviors]
            content = self._bare("actions", json_messages.bare_actions(answers, brains))
        self._command(b"STEP", b"STEPPING", content)

    def reset(self, messages: Sequence[Message]) -> None:
        """Send the command. The preset and the parameters follow when Unity asks for them."""
        self._settings.add(messages)
        config = {"train_model": self._settings.is_training, "parameters": self._reset_parameters()}
        content = self._bare("parameters", json_messages.compact(config))
        self._command(b"RESET", b"CONFIG_REQUEST", content)

    def quit(self) -> None:
        """Send the command, which gets no answer."""
        self._send(b"QUIT")

    def memory_size(self, key: str) -> int | None:
        """Return the size that API-1 and API-2 declare."""
        is_free = self._release in releases.FRAMES_EVERYTHING
        return None if is_free else self._readers[key].brain.memory_size

    def _read_ticks(self) -> Generator[Tick | None, None, None]:
        self._handshake(json_object((yield from self._stream.bare_json())))
        while True:
            tick = yield from self._round()
            if tick.scene_done and self._release in releases.STAYS_DONE_UNTIL_RESET:
                self.reset(())
                tick = _across_reset(tick, (yield from self._round()))
            yield tick

    def _handshake(self, hello: dict[str, Any]) -> None:
        with json_messages.reading("hello"):
            version = str(hello.get("apiNumber", "API-1"))
            defaults = json_messages.parameters_of(hello)
            brains = json_messages.brains_of(hello)
        self._identify(version, releases.SOCKET, defaults)
        for brain in brains:
            if (size := brain.memory_size) > _UNITYS_BUFFER_BYTES:  # each step must hold them all
                raise ProtocolError(f"{brain.name!r} declares {size:,} memories per agent.")
            self._learn(brain)
        if self._release in releases.WANTS_HELLO_ACKNOWLEDGED:
            self._send(b".")
            # Nothing says when Unity has read the dot, and a read that takes both loses the RESET.
            time.sleep(_HELLO_PAUSE_SECONDS)
        self.is_handshake_done = True
        self.reset(self._config.messages)

    def _command(self, command: bytes, prompt: bytes, content: bytes) -> None:
        self._prompt, self._content, self.is_mid_reply = prompt, content, True
        self._send(command)

    def _round(self) -> Reading[Tick]:
        yield from self._stream.word(self._prompt)
        self._send(self._content)
        self.is_mid_reply = False
        lists: dict[str, Records | None] = {}
        if self._release in releases.REPORTS_EVERY_BRAIN:
            for _ in self._readers:
                yield from self._read_state((yield from self._message(is_image=False)), lists)
            scene_done = (yield from self._stream.word(b"False", b"True")) == b"True"
        else:
            while (data := (yield from self._stream.framed())) not in _END_MARKERS:
                yield from self._read_state(data, lists)
            scene_done = _END_MARKERS[data]
        return self._tick(filter(None, lists.values()), self.behaviors, scene_done)

    def _read_state(self, data: bytes, lists: dict[str, Records | None]) -> Reading[None]:
        state = json_object(data)
        with json_messages.reading("state"):
            reader, agents = self._reader(state["brain_name"]), len(listed(state, "agents", int))
        if (name := reader.brain.name) in lists:
            raise ProtocolError(f"The player sent two states of {name!r} in one round.")
        self._send(b"RECEIVED")
        pictures: list[list[bytes]] = [[] for _ in reader.brain.cameras]
        for files in pictures:
            for _ in range(agents):
                files.append((yield from self._message(is_image=True)))
                self._send(b"RECEIVED")
        with json_messages.reading("state"):
            lists[name] = json_messages.records_of(reader, state, pictures) if agents else None

    def _message(self, is_image: bool) -> Reading[bytes]:
        if self._release in releases.FRAMES_STATES:
            return self._stream.framed()
        return self._stream.bare_png() if is_image else self._stream.bare_json()

    def _bare(self, what: str, content: bytes) -> bytes:
        if len(content) > _UNITYS_BUFFER_BYTES:
            raise SceneError(
                f"The {what} take {len(content):,} bytes of JSON, and a build that speaks "
                f"{self.protocol_version} reads only {_UNITYS_BUFFER_BYTES:,}. Round the numbers "
                "to fewer digits, or use a build with fewer agents."
            )
        return content


def _across_reset(last: Tick, first: Tick) -> Tick:
    """Return the episode ends of a scene that was done, with the decisions after its reset."""

    def combined(before: Mapping[str, Records], after: Mapping[str, Records]) -> dict[str, Records]:
        parts = {key: [episode_ends_of(records)] for key, records in before.items()}
        for key, records in after.items():
            parts.setdefault(key, []).append(records)
            if parts[key][0].extras.keys() != records.extras.keys():
                raise ProtocolError(f"The states of {key!r} changed their keys across a reset.")
        return {key: joined(own) for key, own in parts.items() if any(own)}

    return replace(
        last,
        records=combined(last.records, first.records),
        reports=combined(last.reports, first.reports),
    )

"""Unity's side of API-1, API-2 and API-3."""

import json
import socket
import struct
import threading

from tests.players.old.generations import Violation, require
from unity_gym._builtin.messages import TrainerLeft

BUFFER = 12000
FAULT_POINTS = ("hello", "CONFIG_REQUEST", "STEPPING", "state", "image", "end")


class SocketLink:
    """`fault` is (kind, point): to "exit", "hang" or "garble" in the middle of that message.

    A fault in the states waits for the first STEP.
    """

    def __init__(self, academy, port, note, fault=None):
        self.academy, self.generation, self.note = academy, academy.generation, note
        self.fault, self.stepped = fault, False
        self.brains = [b for b in academy.infos if b.external or self.generation.broadcasts]
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        if self.fault and self.fault[0] == "garble":
            threading.Event().wait()  # deaf to QUIT and to a closed socket, as a stuck player is
        self.socket.close()

    def handshake(self):
        self._send("hello", json.dumps(self._hello(), indent=2).encode())
        if self.generation.hello_is_acknowledged:
            self._acknowledgement()
        require(self._command() == b"RESET", "the first command must be RESET")
        self._configure()

    def exchange(self, infos, scene_done):
        framed = self.generation.frames_states
        for brain in self.brains:
            if not (infos[brain] or self.generation.lockstep):
                continue
            self._send("state", self._state(brain, infos[brain]), framed)
            self._acknowledgement()
            for camera in zip(*(info.images for info in infos[brain]), strict=True):
                for image in camera:
                    self._send("image", image, framed)
                    self._acknowledgement()
        framed = self.generation.frames_actions
        self._send("end", f"{'END_OF_MESSAGE:' * framed}{scene_done}".encode(), framed)

        if self._command() == b"RESET":
            self._configure()
            return True
        self.stepped = True
        self._send("STEPPING", b"STEPPING")
        message = _parse(self._read_framed() if framed else self._read())
        for brain in self.brains:
            if brain.external and infos[brain]:
                self._hand_out(message, brain, infos[brain])
        return False

    def _hello(self):
        hello = {
            "AcademyName": "OldAcademy",
            "resetParameters": self.academy.parameters,
            "brainNames": [brain.name for brain in self.brains],
            "brainParameters": list(map(self._describe, self.brains)),
        }
        if self.generation.broadcasts:
            hello["apiNumber"] = self.generation.version
            hello["logPath"] = "unity-environment.log"
            hello["externalBrainNames"] = [brain.name for brain in self.brains if brain.external]
        return hello

    def _describe(self, brain):
        size, cameras = self.academy.shapes[brain]
        resolutions = [
            {"width": c.width, "height": c.height, "blackAndWhite": c.gray} for c in cameras
        ]
        (actions,) = brain.action_sizes
        return self._named(
            ("stateSize", "vectorObservationSize", size),
            (None, "numStackedVectorObservations", brain.stack),
            ("actionSize", "vectorActionSize", actions),
            ("memorySize", None, brain.memory),
            ("cameraResolutions", "cameraResolutions", resolutions),
            ("actionDescriptions", "vectorActionDescriptions", [""] * actions),
            ("actionSpaceType", "vectorActionSpaceType", int(not brain.branches)),
            ("stateSpaceType", "vectorObservationSpaceType", int(not brain.states)),
        )

    def _state(self, brain, infos):
        early = self.generation.lockstep
        width = brain.memory if early else max(len(info.memories) for info in infos)
        memories = [x for info in infos for x in (info.memories + [0.0] * width)[:width]]
        previous = [x for info in infos for x in info.previous_action]
        state = self._named(
            ("brain_name", "brain_name", brain.name),
            ("agents", "agents", [info.id for info in infos]),
            ("states", "vectorObservations", [x for info in infos for x in info.vector]),
            ("rewards", "rewards", [info.reward for info in infos]),
            ("actions", "previousVectorActions", previous if self.generation.number > 1 else None),
            ("memories", "memories", memories),
            ("dones", "dones", [info.done for info in infos]),
            (None, "maxes", [info.maxed for info in infos]),
            (None, "textObservations", [info.text for info in infos]),
            (None, "previousTextActions", [info.previous_text for info in infos]),
        )
        text = json.dumps(state, indent=2 if early else None, ensure_ascii=False)
        return text.encode("ascii", "replace")

    def _named(self, *rows):
        """Make an object from rows of (key in API-1 and API-2, key in API-3, value)."""
        column = 0 if self.generation.lockstep else 1
        return {row[column]: row[2] for row in rows if row[column]}

    def _hand_out(self, message, brain, infos):
        def shares(key, each=None):
            values = message.get(key, {}).get(brain.name)
            require(isinstance(values, list), f"no list under {key!r} for {brain.name}")
            each = len(values) // len(infos) if each is None else each
            require(len(values) == each * len(infos), f"{key!r} has {len(values)} elements")
            return [values[i * each : (i + 1) * each] for i in range(len(infos))]

        if self.generation.lockstep:
            parts = shares("action", brain.action_length), shares("memory", brain.memory)
            for info, action, memory, (value,) in zip(
                infos, *parts, shares("value", 1), strict=True
            ):
                info.body.take(action, memories=memory, value=value)
        else:
            parts = shares("vector_action", brain.action_length), shares("memory")
            for info, action, memory, text in zip(
                infos, *parts, shares("text_action"), strict=True
            ):
                info.body.take(action, "".join(text), memory)

    def _configure(self):
        self._send("CONFIG_REQUEST", b"CONFIG_REQUEST")
        message = _parse(self._read())
        require(isinstance(message.get("parameters"), dict), "RESET without parameters")
        require(isinstance(message.get("train_model"), bool), "RESET without train_model")
        self.academy.parameters.update(message["parameters"])
        self.note("reset", training=message["train_model"])

    def _command(self):
        command = self.socket.recv(BUFFER)
        if command in (b"QUIT", b"EXIT", b""):
            raise TrainerLeft(command.decode() or "the connection closed")
        require(command in (b"STEP", b"RESET"), f"{command[:40]!r} would quit the game")
        return command

    def _acknowledgement(self):
        word = self._read()
        require(word in (b".", b"RECEIVED"), f"{word[:40]!r} was taken for an acknowledgement")

    def _read(self, size=BUFFER):
        data = self.socket.recv(size)
        require(data, "the connection closed in the middle of a turn")
        return data

    def _read_framed(self):
        header = self._read(4)
        require(len(header) == 4, "the length did not come in one piece")
        (length,), body = struct.unpack("<I", header), b""
        while len(body) < length:
            body += self._read()
        require(len(body) == length, "bytes followed the actions")
        return body

    def _send(self, point, message, framed=False):
        due = self.stepped or point in ("hello", "CONFIG_REQUEST")
        kind = self.fault[0] if self.fault and self.fault[1] == point and due else None
        if kind:
            self.note("fault", kind=kind, point=point)
        if kind == "garble":
            middle = len(message) // 2
            message = message[:middle] + b"\xff\xff" + message[middle + 2 :]
        data = struct.pack("<I", len(message)) * framed + message
        self.socket.sendall(data[: len(data) // 2] if kind in ("exit", "hang") else data)
        if kind == "exit":
            raise SystemExit(3)
        if kind == "hang":
            threading.Event().wait()


def _parse(data):
    try:
        return json.loads(data.decode("ascii"))
    except ValueError as error:
        raise Violation(f"one read of {len(data)} bytes is not ASCII JSON: {error}") from error

"""Unity's side of API-4 to 0.16.0."""

from tests.players.old.channels import Channels
from tests.players.old.fields import Codec
from tests.players.old.generations import require
from unity_gym._builtin.grpc_client import GrpcClient
from unity_gym._builtin.messages import TrainerLeft

STEP, RESET, QUIT = range(3)
HEURISTIC, EXTERNAL = 1, 2
PNG = 1


class GrpcLink:
    def __init__(self, academy, port, note):
        self.academy, self.generation, self.note = academy, academy.generation, note
        self.codec, self.channels = Codec(self.generation), Channels(academy, note)
        self.brains = {brain.name + self.generation.team_suffix: brain for brain in academy.infos}
        self.undescribed = dict(self.brains)
        self.client = GrpcClient(port, f"/communicator_objects.{self.generation.service}/Exchange")

    def close(self):
        self.client.close()

    def handshake(self):
        defaults = [{"key": key, "value": value} for key, value in self.academy.parameters.items()]
        greeting = {
            "name": "OldAcademy",
            "version": self.generation.version,
            "package_version": f"{self.generation.version}-preview",
            "parameters": {"floats": defaults},
            "brains": self._describe(self.brains if self.generation.describes == "at once" else ()),
        }
        init = self._call({"init": greeting})["init"]
        require(init, "the first reply has no initialization input")
        reply = self._rl_input(None)
        self.academy.seed(init["seed"])
        self._configure(reply, lost=self.generation.loses_first_parameters)

    def exchange(self, infos, scene_done):
        listed = {key: infos[brain] for key, brain in self.brains.items()}
        eager = self.generation.describes == "when registered"
        new = self._describe([key for key in listed if eager or listed[key]])
        entries = [
            {"key": key, "value": {"items": list(map(self._record, records))}}
            for key, records in listed.items()
        ]
        output = {
            "global_done": scene_done,
            "infos": entries,
            "side_channel": self.channels.flush(),
        }
        reply = self._rl_input({"rl": output, "init": {"brains": new} if new else None})
        if reply["command"] == RESET:
            needed = self.generation.reset_needs_parameters
            require(reply.get("parameters") or not needed, "RESET without environment_parameters")
            self._configure(reply)
            return True
        actions = {entry["key"]: entry["value"]["items"] for entry in reply["actions"]}
        for key in actions:
            require(key in self.brains and self.brains[key].external, f"actions for {key!r}")
        for key, records in listed.items():
            self._hand_out(key, records, actions.get(key))
        return False

    def _hand_out(self, key, infos, actions):
        if self.generation.ending == "final record":
            infos = [info for info in infos if not info.done]
        if not actions:
            for info in () if self.generation.repeats_missing_actions else infos:
                info.body.forget_action()
            return
        require(len(actions) == len(infos), f"{len(actions)} actions for {len(infos)} of {key!r}")
        for info, action in zip(infos, actions, strict=True):
            if self.generation.ending == "flag" or not info.done:
                extras = action.get("text", ""), action.get("memories", ()), action.get("value", 0)
                info.body.take(action["vector"], *extras)

    def _configure(self, reply, lost=False):
        if reply.get("parameters") and not lost:
            floats = reply["parameters"]["floats"]
            self.academy.parameters.update({entry["key"]: entry["value"] for entry in floats})
        self.note("reset", training=bool(reply.get("is_training")))

    def _call(self, output):
        request = self.codec.encode("Message", {"header": {"status": 200}, "output": output})
        reply = self.codec.decode("Message", self.client.call(request))
        require(reply["header"], "a reply without a header")
        if reply["header"]["status"] != 200:
            raise TrainerLeft(f"status {reply['header']['status']}")
        require(reply["input"], "a reply without input")
        return reply["input"]

    def _rl_input(self, output):
        reply = self._call(output)["rl"]
        require(reply, "a reply without rl_input")
        self.channels.receive(reply.get("side_channel"))
        if reply["command"] == QUIT:
            raise TrainerLeft("QUIT")
        return reply

    def _describe(self, keys):
        """Return the parameters of those brains that have not been described yet."""
        return [self._brain(k, self.undescribed.pop(k)) for k in keys if k in self.undescribed]

    def _brain(self, key, brain):
        size, cameras = self.academy.shapes[brain]
        kind = EXTERNAL if brain.external else HEURISTIC
        return {
            "vector_size": size,
            "stack": brain.stack,
            "action_size": brain.action_sizes[0],
            "action_sizes": brain.action_sizes,
            "cameras": list(map(vars, cameras)),
            "descriptions": [""] * brain.action_length,
            "continuous_actions": not brain.branches,
            "continuous_vector": not brain.states,
            "name_in_4": key,
            "name": key,
            "type_in_4": kind,
            "type": kind,
            "is_training": brain.external,
        }

    def _record(self, info):
        _, cameras = self.academy.shapes[info.body.brain]

        def pictures(*axes):
            return [
                {
                    "shape": [*(getattr(camera, axis) for axis in axes), 1 if camera.gray else 3],
                    "compression": PNG,
                    "data": image,
                }
                for camera, image in zip(cameras, info.images, strict=True)
            ]

        vector = {"shape": [len(info.vector)], "floats": {"data": info.vector}}
        return {
            **vars(info),
            "compressed": pictures("width", "height"),
            "observations": pictures("height", "width") + [vector] * bool(info.vector),
        }

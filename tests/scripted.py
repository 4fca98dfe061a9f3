"""A player in memory that speaks real messages, for tests that decide every tick themselves."""

from dataclasses import dataclass, field

import numpy as np

from unity_gym import _schema as schema
from unity_gym._connection.protocol.side_channel_frames import pack, unpack
from unity_gym._ticks import DisconnectedError
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError

KEY = "Agent?team=0"


@dataclass
class Report:
    """One record. `sees` is one float, or a list of `Observation` messages as dicts."""

    id: int
    sees: object = 0.0
    reward: float = 0.0
    key: str = KEY
    done: bool = False
    truncated: bool = False
    group: int = 0
    group_reward: float = 0.0
    forbidden: tuple = ()


def asks(agent_id, sees=0.0, reward=0.0, **more):
    return Report(agent_id, sees, reward, **more)


def ends(agent_id, sees=0.0, reward=0.0, **more):
    return Report(agent_id, sees, reward, done=True, **more)


class Tick(list):
    """A tick's reports, with side-channel messages as pairs of a channel's id and a payload."""

    def __init__(self, reports, messages):
        super().__init__(reports)
        self.side_channel = pack(messages)


def floats(values, name="vector", **more):
    array = np.asarray(values, "<f4")
    return {"name": name, "shape": array.shape, "float_data": {"data": array.tobytes()}, **more}


def hello(protocol="1.5.0", package="4.0.0"):
    versions = {"communication_version": protocol, "package_version": package}
    return request({"init_output": versions})


def request(output):
    return schema.UnityMessage(header={"status": 200}, unity_output=output).SerializeToString()


def tick(reports, brains=(), keys=(), side_channel=b""):
    lists = {key: [] for key in keys}
    for report in reports:
        lists.setdefault(report.key, []).append(
            {
                "id": report.id,
                "reward": report.reward,
                "done": report.done,
                "max_step_reached": report.truncated,
                "group_id": report.group,
                "group_reward": report.group_reward,
                "action_mask": bytes(report.forbidden),
                "observations": report.sees
                if type(report.sees) is list
                else [floats([report.sees])],
            }
        )
    infos = [{"key": key, "value": {"records": records}} for key, records in lists.items()]
    output = {"rl_output": {"agent_infos": infos, "side_channel": side_channel}}
    return request({**output, "init_output": {"brain_parameters": brains}} if brains else output)


def brain(key=KEY, continuous=1, branches=()):
    spec = {"num_continuous": continuous, "num_branches": len(branches), "branch_sizes": branches}
    return {"brain_name": key, "action_spec": spec}


@dataclass
class Reply:
    """What the client answered. `actions` has, by key, each agent's values in one list."""

    is_reset: bool
    actions: dict
    messages: list

    @classmethod
    def parse(cls, data):
        body = schema.UnityMessage.FromString(data).unity_input.rl_input
        actions = {
            entry.key: [
                [*np.frombuffer(action.continuous, "<f4").tolist(), *action.discrete]
                for action in entry.value.actions
            ]
            for entry in body.agent_actions
        }
        return cls(body.command == schema.RESET, actions, unpack(body.side_channel))


@dataclass
class Script:
    """A scene: a list of ticks, each a list of reports, or a generator function that yields them.

    A generator is sent each `Reply`. A tick that is a `ConnectionError` is the player's death, and
    any other exception is raised at the client. Once the ticks run out, the player falls silent.
    """

    ticks: object
    actions: dict = field(default_factory=dict)  # `brain` arguments, by key or for all under None
    keys: tuple = ()
    players: list = field(default_factory=list)

    @property
    def replies(self):
        """Those to the latest player's ticks."""
        return self.players[-1].replies

    def sent(self, key=KEY):
        return ["reset" if reply.is_reset else reply.actions.get(key) for reply in self.replies]

    def open(self, source, options, *, index, seed, graphics):
        """Do what `PlayerSource.open` does."""
        self.players.append(ScriptedPlayer(self, index, seed, graphics))
        self.players[-1].build, self.players[-1].options = source.build, options
        return self.players[-1]


class ScriptedPlayer:
    """A `PlayerEndpoint` with no socket and no process behind it."""

    quit_seconds, is_absent = 0, False
    path = schema.EXCHANGE_PATH

    def __init__(self, script, index, seed, graphics):
        self.index, self.seed, self.graphics = index, seed, graphics
        self.greeting = None
        self.replies = []
        self.closed = False
        self._dialogue = self._speak(script)
        self._next = next(self._dialogue)

    def _speak(self, script):
        yield hello()
        self.greeting = Reply.parse((yield request({})))
        ticks = script.ticks() if callable(script.ticks) else (each for each in script.ticks)
        known = dict.fromkeys(script.keys, False)
        reports = next(ticks, None)
        while reports is not None:
            if isinstance(reports, BaseException):
                yield reports
            else:
                new = dict.fromkeys((r.key for r in reports if not known.get(r.key)), True)
                known |= new
                specs = script.actions
                brains = [brain(key, **specs.get(key, specs.get(None, {}))) for key in new]
                message = tick(reports, brains, known, getattr(reports, "side_channel", b""))
                self.replies.append(Reply.parse((yield message)))
            try:
                reports = ticks.send(self.replies[-1] if self.replies else None)
            except StopIteration:
                return

    def sockets(self):
        return None if self.has_request() else {}

    def has_request(self):
        if isinstance(self._next, KeyboardInterrupt):
            interrupt, self._next = self._next, next(self._dialogue)
            raise interrupt
        return self._next is not None

    def read(self, ready):
        data, self._next = self._next, None
        if isinstance(data, ConnectionError):
            raise DisconnectedError
        if isinstance(data, BaseException):
            raise data
        return data

    def send(self, data):
        if schema.UnityMessage.FromString(data).header.status == schema.GO_ON:
            try:
                self._next = self._dialogue.send(data)
            except StopIteration:
                self._next = None

    def has_exited(self):
        return False

    def gave_up_error(self, stage):
        return None

    def repeated_exception(self):
        return None

    def exited_error(self, stage):
        return PlayerExitedError("The scripted player left.")

    def timeout_error(self, stage, seconds, hint):
        return PlayerTimeoutError(f"The scripted player is silent. {hint}")

    def has_quit(self):
        return True

    def close(self):
        self.closed = True

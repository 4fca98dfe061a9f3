"""The client's side of any generation with no socket, which checks each tick against its spaces."""

import warnings
from unittest import mock

import numpy as np

from unity_gym._connection.protocol import InitConfig, codec_for
from unity_gym._connection.protocol.old import json_codec
from unity_gym._connection.protocol.side_channel_manager import SideChannelManager
from unity_gym._options import DecodingOptions
from unity_gym._reporting import Warnings
from unity_gym._spaces import ActionFormat, ObservationFormat
from unity_gym._ticks import Actions
from unity_gym.errors import UnityWarning

LIMITS = DecodingOptions({"max_message_bytes": 2**22, "max_image_bytes": 2**22})


class Trainer:
    """Answers every tick with zeros. `path` is the gRPC method, or empty for JSON."""

    def __init__(self, path):
        self.path, self.talk = path, None
        self.sent, self.ticks, self.known = [], [], {}

    def feed(self, data):
        if self.talk is None:
            self._greet(data)
        else:
            self._answer(self.talk.feed(data))

    def _greet(self, data):
        kind = codec_for(self.path, data)
        self.talk = kind(self.sent.append, InitConfig(0, 1, ()), LIMITS, Warnings())
        no_pause = mock.patch.object(json_codec, "_HELLO_PAUSE_SECONDS", 0)
        with no_pause, warnings.catch_warnings():
            warnings.simplefilter("ignore", UnityWarning)
            self._answer(self.talk.feed(data))

    def _answer(self, tick):
        if tick is None:
            return
        self.ticks.append(tick)
        messages, self.talk.inbox = self.talk.inbox, []
        SideChannelManager(()).deliver(messages)
        for key, behavior in self.talk.behaviors.items():
            if key not in self.known:
                ActionFormat(behavior.actions)
                self.known[key] = behavior, ObservationFormat(behavior.sensors)
            assert behavior == self.known[key][0]
        actions = {}
        for key, records in tick.records.items():
            check(records, self.known[key][0])
            spec, asking = records.behavior.actions, int((~records.done).sum())
            if asking:
                continuous = np.zeros((asking, spec.continuous), np.float32)
                actions[key] = Actions(continuous, np.zeros((asking, len(spec.branches)), np.int32))
        self.talk.step(actions, ())


def check(records, behavior):
    rows = len(records)
    assert records.behavior == behavior
    for sensor, array in zip(behavior.sensors, records.observations, strict=True):
        assert (array.shape, array.dtype) == ((rows, *sensor.shape), sensor.dtype)
    assert records.masks.shape == (rows, sum(behavior.actions.branches))
    for column in (records.ids, records.rewards, records.done, records.truncated):
        assert column.shape == (rows,)


def played(path, messages):
    trainer = Trainer(path)
    for message in messages:
        trainer.feed(message)
    return trainer

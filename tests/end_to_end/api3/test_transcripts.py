"""Recordings of Unity's API-3 player and client: we must say what that client said."""

import base64
import gzip
import json
import struct
from pathlib import Path

import numpy as np
import pytest

from unity_gym._connection.protocol import InitConfig, codec_for
from unity_gym._options import DecodingOptions
from unity_gym._reporting import Warnings
from unity_gym._ticks import Actions
from unity_gym.side_channels._parameters import parameter_messages

RECORDINGS = sorted((Path(__file__).parent / "transcripts").glob("*.jsonl*"))


def sends_in(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    lines = map(json.loads, data.splitlines())
    return [(line["from"], base64.b64decode(line["base64"])) for line in lines]


def meaning(send):
    """Return the very bytes, but for what is open: JSON's spelling, and the word for quitting."""
    if not send.endswith(b"}"):
        return b"QUIT" if send == b"EXIT" else send
    if send.startswith(b'{"'):
        return json.loads(send)
    assert send[:4] == struct.pack("<i", len(send) - 4)
    message = json.loads(send[4:])
    # A brain with no agent in the round needs no entry.
    present = [brain for brain, values in message["vector_action"].items() if values]
    return {key: {brain: lists[brain] for brain in present} for key, lists in message.items()}


def actions_in(message, behaviors):
    actions = {}
    for brain, values in message["vector_action"].items():
        spec, text = behaviors[brain].actions, np.array(message["text_action"][brain], object)
        rows = np.reshape(values, (len(text), -1))
        continuous, discrete = np.hsplit(rows, [spec.continuous])
        actions[brain] = Actions(np.float32(continuous), np.int32(discrete), {"text": text})
    return actions


@pytest.mark.parametrize("piece", [2**20, 7], ids=["whole", "in pieces"])
@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_we_send_what_unitys_client_sent_and_never_ahead_of_our_turn(recording, piece):
    sends, ours = sends_in(recording), []
    theirs = [meaning(data) for sender, data in sends if sender == "client"]
    greeting = InitConfig(7, 1, parameter_messages(theirs[1]["parameters"], 7))
    talk = codec_for("", sends[0][1])(ours.append, greeting, DecodingOptions({}), Warnings())

    for turn, data in enumerate(data for sender, data in sends if sender == "player"):
        for start in range(0, len(data), piece):
            assert len(ours) == turn
            tick = talk.feed(data[start : start + piece])
        if tick and theirs[turn] == b"STEP":
            talk.step(actions_in(theirs[turn + 1], talk.behaviors), ())
        elif tick and theirs[turn] == b"RESET":
            talk.reset(parameter_messages(theirs[turn + 1]["parameters"], 7))
        elif tick:
            talk.quit()

    assert list(map(meaning, ours)) == theirs

"""Every recording of the ML-Agents runtime decodes to what its scene says was true."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest

from tests.scripted import Reply
from unity_gym._connection.protocol import GrpcCodec, InitConfig
from unity_gym._options import DecodingOptions
from unity_gym._reporting import Warnings
from unity_gym._ticks import Actions

FOLDERS = sorted(
    path.parent for path in Path(__file__).parents[2].glob("players/transcripts/*/truth.json")
)
TRUNCATING = {"MaxStep", "EpisodeInterrupted", "GroupEpisodeInterrupted"}


def replay(folder, sent):
    """Yield each exchange's number, tick and recorded response, and the conversation."""
    talk = GrpcCodec(sent.append, InitConfig(1234, 1, []), DecodingOptions({}), Warnings())
    for number, line in enumerate((folder / "exchanges.jsonl").read_text().splitlines()):
        request, response = map(base64.b64decode, json.loads(line).values())
        if folder.name == "unity_quits" and request == b"\n\x03\x08\x90\x03":
            with pytest.raises(ConnectionError):
                talk.feed(request)
        elif tick := talk.feed(request):
            yield number, tick, response, talk


def true_array(values, sensor, described):
    array = np.array(values, np.float64)
    if described is None:
        return array
    array = array.reshape(described["shape"])
    if array.ndim == 3:
        array = array.transpose(1, 2, 0)
    return np.rint(array) if sensor.dtype == np.uint8 else array / described["scale"]


def test_all_the_recordings_are_here():
    assert len(FOLDERS) == 21


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_ticks_equal_the_truth(folder):
    truth = json.loads((folder / "truth.json").read_text())
    reports = [event for event in truth["events"] if event["type"] in ("decision", "terminal")]
    checked = 0
    for number, tick, _, _ in replay(folder, []):
        events = [event for event in reports if event["x"] == number]
        assert sum(map(len, tick.records.values())) == len(events)
        # Across behaviors the order is lost, and an id's ending is the one that came first.
        for records in sorted(tick.records.values(), key=lambda records: not records.done[0]):
            for row, agent_id in enumerate(records.ids):
                event = events.pop([event["id"] for event in events].index(agent_id))
                check_record(records, row, event, truth["agents"][event["agent"]])
                checked += 1
    assert checked == sum(event["x"] < truth["exchanges"] for event in reports) > 0


def check_record(records, row, event, agent):
    assert records.behavior.actions.continuous == agent["continuous"]
    assert list(records.behavior.actions.branches) == agent["branches"]
    assert records.done[row] == (event["type"] == "terminal")
    assert records.truncated[row] == (event.get("cause") in TRUNCATING)
    assert records.rewards[row] == np.float32(event["reward"])
    assert records.group_rewards[row] == np.float32(event.get("group_reward", 0))
    assert records.group_ids[row] == event.get("group", 0)
    if "allowed" in event:
        assert records.masks[row].tolist() == [a for branch in event["allowed"] for a in branch]
    assert {sensor.name for sensor in records.behavior.sensors} == event["obs"].keys()
    for sensor, values in zip(records.behavior.sensors, records.observations, strict=True):
        described = agent.get("sensors", {}).get(sensor.name)
        assert (values.dtype == np.uint8) == ("PNG" in (described or {}).get("source", ""))
        expected = true_array(event["obs"][sensor.name], sensor, described)
        assert values[row].shape == expected.shape == sensor.shape
        # Unity divides pixels by 255 in float32. Everything else is exact.
        scaled = described and described["scale"] != 1 and values.dtype == np.float32
        np.testing.assert_allclose(
            values[row], expected.astype(np.float32), rtol=1e-6 * bool(scaled)
        )


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_our_replies_carry_what_the_recorded_client_sent(folder):
    sent, compared = [], 0
    for _, tick, response, talk in replay(folder, sent):
        recorded = {key: rows for key, rows in Reply.parse(response).actions.items() if rows}
        actions = {}
        for key, rows in recorded.items():
            parts = np.split(
                np.array(rows), [tick.records[key].behavior.actions.continuous], axis=1
            )
            actions[key] = Actions(parts[0].astype(np.float32), parts[1].astype(np.int32))
        talk.step(actions, [])
        assert Reply.parse(sent[-1]).actions == recorded
        compared += len(recorded)
    assert compared

"""What a refusal says, for the dialogues over gRPC."""

import zlib

import numpy as np
import pytest

from tests.connection.protocol.handshake import decoded, greeted, noise, png
from tests.connection.protocol.malformed import samples
from tests.connection.protocol.malformed.mutations import png_chunks, png_of
from tests.connection.protocol.malformed.trainer import played
from tests.players.old import GENERATIONS
from tests.players.old.fields import Codec
from tests.scripted import KEY, asks, brain, ends, floats, request, tick
from unity_gym import UnityVectorEnv
from unity_gym import _schema as schema
from unity_gym._connection.protocol import image_files
from unity_gym.errors import ProtocolError

CHOOSER = brain(continuous=0, branches=(3,))
ENTRY = {"key": KEY, "value": {"records": [{"observations": [floats([0])]}]}}
FIRST = tick([asks(0)], [brain()])


def seeing(*observations):
    return tick([asks(number, [each]) for number, each in enumerate(observations)], [brain()])


def camera(file, **more):
    return {"shape": (3, 6, 8), "compression_type": 1, "compressed_data": file, **more}


def without_last_row(mode):
    header, (kind, data), end = png_chunks(samples.image_file(mode=mode))
    rows = zlib.decompress(data)
    return png_of([header, (kind, zlib.compress(rows[: len(rows) * 5 // 6])), end])


def with_short_gamma_at_the_end():
    *chunks, end = png_chunks(samples.image_file(mode="RGBA"))
    return png_of([*chunks, (b"gAMA", b"\0"), end])


def crowd_with_a_mistyped_reward():
    """Only the second parse, which many records get, takes this field for packed floats."""
    message = schema.UnityMessage.FromString(tick(map(asks, range(9)), [brain()]))
    message.unity_output.rl_output.agent_infos[0].value.records[0].MergeFromString(b"\x3a\x01\0")
    return message.SerializeToString()


REFUSALS = {
    "a message that is not ML-Agents'": [crowd_with_a_mistyped_reward()],
    "it has no status": [b""],
    "changed its actions from": [FIRST, tick([asks(0)], [brain(continuous=2)])],
    "twice in one message": [FIRST, request({"rl_output": {"agent_infos": [ENTRY] * 2}})],
    "masks of 300 agents would take over": [
        tick(map(asks, range(300)), [brain(continuous=0, branches=(10**6,))])
    ],
    "declares 2 branches, but 1 sizes": [
        tick([], [{"brain_name": KEY, "action_spec": {"num_branches": 2, "branch_sizes": [3]}}])
    ],
    r"had the shape \[2, 3\], and now has \[3, 2\]": [
        seeing(floats(np.zeros((2, 3))), floats(np.zeros((3, 2))))
    ],
    "which no message of": [seeing({"shape": (0, 2**31 - 1, 2**31 - 1)})],
    "no image has the shape": [seeing(camera(samples.image_file(), shape=(0, 6, 8)))],
    "raise max_image_bytes": [
        seeing(png(noise(100, 100, 3), shape=(3, 100, 100), channel_mapping=[0, 1, 2] * 10**4))
    ],
    "does not give 3 channels": [seeing(camera(samples.image_file(), channel_mapping=[0, 1, 3]))],
    "fewer than its 6 rows": [seeing(camera(without_last_row("RGB")))],
    "PNG has fewer than": [seeing(camera(without_last_row("RGBA")))],
    "does not match its checksum": [
        seeing(camera(samples.image_file()[:-16] + bytes(4) + samples.image_file()[-12:]))
    ],
    "PNG is cut short": [seeing(camera(samples.image_file()[:-1]))],
    "cannot be decoded": [seeing(camera(samples.image_file("JPEG")[:-30]))],
    "it cannot be decoded": [seeing(camera(with_short_gamma_at_the_end()))],
    "too few for a message": [tick([], side_channel=b"abc")],
}


@pytest.mark.parametrize("words", REFUSALS)
def test_the_refusal_says_what_was_wrong(words):
    talk, _ = greeted()
    *valid, last = REFUSALS[words]
    for message in valid:
        talk.feed(message)
    with pytest.raises(ProtocolError, match=words):
        talk.feed(last)


def test_a_behavior_may_be_described_again_in_the_same_words():
    talk, _ = greeted()
    assert [len(talk.feed(FIRST).records[KEY]) for _ in range(2)] == [1, 1]


def test_a_missing_mask_and_any_mask_of_an_ending_are_no_fault():
    first = greeted()[0].feed(tick([asks(0), ends(1, forbidden=(1,))], [CHOOSER]))
    assert first.records[KEY].masks.all()


def test_a_picture_may_end_in_the_colour_that_marks_missing_rows():
    pixels = np.full((6, 8, 3), image_files._UNWRITTEN, np.uint8)
    assert np.array_equal(decoded(png(pixels, shape=(3, 6, 8)))[0], pixels)


def test_an_env_refuses_one_id_for_two_agents(scripted):
    scripted([[asks(4), asks(4)]])
    with pytest.raises(ProtocolError, match="Agent 4 requested two decisions"):
        UnityVectorEnv("scene")


def old_request(version, **output):
    return Codec(GENERATIONS[version]).encode(
        "Message", {"header": {"status": 200}, "output": output}
    )


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ({"init": {"brains": [{"name": "Walker", "action_sizes": [5]}]}}, "changed a brain"),
        ({"rl": {"infos": [{"key": "Walker"}] * 2}}, "brain 'Walker' twice"),
    ],
)
def test_an_old_brain_may_neither_change_nor_repeat(output, words):
    trainer = played(schema.EXCHANGE_PATH, samples.recorded("API-10"))
    with pytest.raises(ProtocolError, match=words):
        trainer.feed(old_request("API-10", **output))


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ({"vector_size": 2**31 - 1, "stack": 2}, "raise max_message_bytes"),
        ({"cameras": [{"width": 2**20, "height": 2**20}]}, "raise max_image_bytes"),
    ],
)
def test_an_old_brain_is_refused_before_its_space_is_made(sizes, words):
    hello = {"version": "API-10", "brains": [{"name": "Big", "action_sizes": [2], **sizes}]}
    with pytest.raises(ProtocolError, match=words):
        played(schema.EXCHANGE_PATH, [old_request("API-10", init=hello)])

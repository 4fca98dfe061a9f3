"""What a refusal says, for the dialogue in JSON."""

import json
import struct

import numpy as np
import pytest

from tests.connection.protocol.malformed import samples
from tests.connection.protocol.malformed.trainer import played
from unity_gym.errors import ProtocolError


def framed(data):
    return struct.pack("<i", len(data)) + data


def with_state(**changes):
    hello, prompt, state, end = samples.recorded("API-3", "walkers", ticks=1)
    state = json.dumps(json.loads(state[4:]) | changes).encode()
    return played("", [hello, prompt, framed(state), end])


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("agents", "a", "'agents' holds 'a' in place of list"),
        ("agents", [1.5], "'agents' holds 1.5 in place of int"),
        ("agents", [2**31], "does not fit 32 bits"),
        ("dones", ["false"], "'dones' holds 'false' in place of bool"),
        ("dones", [], "'dones' has 0 values for 1 agents"),
        ("rewards", [None], "'rewards' holds None in place of float"),
        ("rewards", ["1"], "'rewards' holds '1' in place of float"),
        ("rewards", [1e300], "overflow"),
        ("vectorObservations", [[0] * 6], "in place of float"),
        ("vectorObservations", [0] * 5, "sent 5 numbers for 1 agents"),
        ("textObservations", [3], "holds 3 in place of str"),
        ("brain_name", "Other", "but not that brain"),
    ],
)
def test_a_wrong_value_in_a_state(key, value, words):
    with pytest.raises(ProtocolError, match=words):
        with_state(**{key: value})


def test_unitys_words_for_special_floats_are_numbers():
    (tick,) = with_state(vectorObservations=["NaN", "Infinity", "-Infinity", 1, 2.5, 0]).ticks
    (vectors,) = tick.records["Walker"].observations
    assert np.array_equal(vectors, [[np.nan, np.inf, -np.inf, 1, 2.5, 0]], equal_nan=True)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"stateSize": 6', '"stateSize": 6.5', "holds 6.5 in place of int"),
        ('"stateSize": 6', '"stateSize": 6, "stateSize": 7', "JSON key 'stateSize' twice"),
        ('"stateSpaceType": 1', '"stateSpaceType": 2', "no type of space"),
        ('"blackAndWhite": false', '"blackAndWhite": "no"', "in place of bool"),
        ('"Chooser"', '"Walker"', "brain 'Walker' twice"),
        ('"Chooser",', "", "names 2 brains, and describes 3"),
        ('"memorySize": 2', '"memorySize": 2000000000', "declares 2,000,000,000 memories"),
    ],
)
def test_a_wrong_value_in_a_hello(old, new, words):
    hello, *rest = samples.recorded("API-2", ticks=1)
    with pytest.raises(ProtocolError, match=words):
        played("", [hello.replace(old.encode(), new.encode()), *rest])


def test_a_discrete_state_is_a_whole_number():
    hello, prompt, state, _ = samples.recorded("API-1", "states", ticks=1)
    state = json.dumps(json.loads(state) | {"states": [0.5]}).encode()
    with pytest.raises(ProtocolError, match="has 5 states, but sent"):
        played("", [hello, prompt, state])


def test_a_state_keeps_its_keys_across_the_reset_of_a_scene_that_was_done():
    messages = samples.recorded("API-2", "timed")
    at = messages.index(b"True") + 2
    messages[at] = framed(json.dumps(json.loads(messages[at][4:]) | {"actions": None}).encode())
    with pytest.raises(ProtocolError, match="changed their keys across a reset"):
        played("", messages)

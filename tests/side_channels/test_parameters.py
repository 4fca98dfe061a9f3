import dataclasses
import math
import pickle

import numpy as np
import pytest

from unity_gym.errors import ProtocolError
from unity_gym.side_channels import (
    EnvironmentParametersChannel,
    GaussianSampler,
    MultiRangeSampler,
    UniformSampler,
)
from unity_gym.side_channels._parameters import (
    checked_parameters,
    parameter_messages,
    read_parameter,
)


def payload(value, key="k", seed=0):
    (message,) = parameter_messages({key: value}, seed)
    return message.payload


def sampler_seed(key, seed):
    return int.from_bytes(payload(UniformSampler(0, 1), key, seed)[9:13], "little", signed=True)


@pytest.mark.parametrize(
    ("value", "encoded"),
    [
        (1.5, "00000000 0000c03f"),
        (UniformSampler(1, 2, seed=0), "01000000 00000000 00000000 0000803f 00000040"),
        (GaussianSampler(1, 2, seed=7), "01000000 07000000 01000000 0000803f 00000040"),
        (
            MultiRangeSampler([(1, 2)], seed=-1),
            "01000000 ffffffff 02000000 02000000 0000803f 00000040",
        ),
    ],
)
def test_each_kind_of_parameter_has_unitys_layout(value, encoded):
    assert payload(value, seed=99) == bytes.fromhex("01000000 6b" + encoded)
    assert read_parameter(payload(value)) == ("k", 1.5 if value == 1.5 else None)


def test_a_derived_seed_is_the_same_in_every_process_and_release():
    assert sampler_seed("k", 1234) == 1_043_458_600


def test_derived_seeds_differ_by_key_and_by_seed_and_fit_unity():
    seeds = {sampler_seed(key, seed) for key in "abc" for seed in (0, 1, 2, 2**70)}
    assert len(seeds) == 12
    assert min(seeds) >= 0


def test_numpy_numbers_and_bools_become_floats():
    given = {"a": np.float32(0.5), "b": np.int64(2), "c": True, "d": np.False_, "e": np.array(3)}
    checked = checked_parameters({**given, "s": UniformSampler(0, 1)})
    assert checked.pop("s") == UniformSampler(0, 1)
    assert checked == {"a": 0.5, "b": 2, "c": 1, "d": 0, "e": 3}
    assert {type(value) for value in checked.values()} == {float}


@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        ("size", "3", TypeError),
        ("size", np.array("3"), TypeError),
        ("size", None, TypeError),
        ("size", (1, 2), TypeError),
        ("size", np.ones(2), TypeError),
        ("size", 1j, TypeError),
        ("size", math.nan, ValueError),
        ("size", -math.inf, ValueError),
        ("size", 1e39, ValueError),
        ("größe", 1, ValueError),
        (5, 1, TypeError),
    ],
)
def test_a_bad_parameter_is_named_and_not_queued(key, value, error):
    with pytest.raises(error, match=repr(key)):
        checked_parameters({"fine": 1, key: value})
    channel = EnvironmentParametersChannel()
    with pytest.raises(error, match=repr(key)):
        channel.set_float_parameter(key, value)
    assert channel.message_queue == []


def test_parameters_must_be_a_mapping():
    with pytest.raises(TypeError, match="must map names"):
        checked_parameters([("size", 1)])


@pytest.mark.parametrize(
    ("kind", "arguments", "error", "complaint"),
    [
        (UniformSampler, (2, 1), ValueError, "above"),
        (UniformSampler, (0, math.inf), ValueError, "max_value"),
        (UniformSampler, ("0", 1), TypeError, "min_value"),
        (UniformSampler, (0, 1, 2**31), ValueError, "seed"),
        (GaussianSampler, (math.nan, 1), ValueError, "mean"),
        (GaussianSampler, (0, -1), ValueError, "st_dev"),
        (GaussianSampler, (0, 1, 0.5), TypeError, "seed"),
        (MultiRangeSampler, ([],), ValueError, "wider than zero"),
        (MultiRangeSampler, ([(1, 1)],), ValueError, "wider than zero"),
        (MultiRangeSampler, ([(0, 1), (3, 2)],), ValueError, "above"),
        (MultiRangeSampler, ([0, 1],), TypeError, "pairs"),
        (MultiRangeSampler, ([(0, 1, 2)],), TypeError, "pairs"),
    ],
)
def test_a_sampler_is_checked_on_construction(kind, arguments, error, complaint):
    with pytest.raises(error, match=complaint):
        kind(*arguments)


def test_a_sampler_is_a_value():
    intervals = np.array([[0, 1], [2, 2]])
    sampler = MultiRangeSampler(intervals, np.int64(3))
    intervals[0] = 9
    assert repr(sampler) == "MultiRangeSampler(intervals=((0.0, 1.0), (2.0, 2.0)), seed=3)"
    assert {pickle.loads(pickle.dumps(sampler))} == {MultiRangeSampler([(0, 1), (2, 2)], 3)}
    with pytest.raises(dataclasses.FrozenInstanceError):
        sampler.seed = 4


def test_a_cut_or_unknown_parameter_is_a_protocol_error():
    whole = payload(1.5)
    for cut in range(len(whole)):
        with pytest.raises(ProtocolError):
            read_parameter(whole[:cut])
    with pytest.raises(ProtocolError, match="unknown kind 2"):
        read_parameter(whole[:5] + b"\2" + whole[6:])

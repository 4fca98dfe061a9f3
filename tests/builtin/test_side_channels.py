"""The player's side channels against the bytes of Unity's own client and runtime."""

import struct

import numpy as np
import pytest

from tests.builtin.transcripts import recorded
from unity_gym._builtin.side_channels import read_parameters, write_stats
from unity_gym._schema import UnityMessage


def first_frames():
    """Return the frames of a reply that also holds engine settings, raw bytes and analytics."""
    reply = UnityMessage.FromString(recorded("side_channels", "response")[1])
    return reply.unity_input.rl_input.side_channel


def draw(key, count=4000):
    sampler = read_parameters(first_frames())[key]
    return np.array([sampler() for _ in range(count)])


def test_only_the_parameters_channel_sets_parameters():
    assert list(read_parameters(first_frames())) == ["gravity", "uniform", "gaussian", "multirange"]


def test_a_constant_never_changes():
    assert set(draw("gravity")) == {9.5}


def test_a_uniform_sampler_fills_its_range():
    assert np.quantile(draw("uniform"), [0, 0.5, 1]) == pytest.approx([1, 1.5, 2], abs=0.03)


def test_a_gaussian_sampler_has_its_mean_and_deviation():
    values = draw("gaussian")
    assert (values.mean(), values.std()) == pytest.approx((5, 0.5), abs=0.03)


def test_a_multirange_sampler_picks_each_range_by_its_width():
    frames = first_frames().replace(struct.pack("<2f", 10, 11), struct.pack("<2f", 10, 13))
    sampler = read_parameters(frames)["multirange"]
    counts, _ = np.histogram([sampler() for _ in range(4000)], [0, 1, 10, 13])
    assert counts[1] == 0
    assert counts / 4000 == pytest.approx([0.25, 0, 0.75], abs=0.03)


@pytest.mark.parametrize("key", ["uniform", "gaussian", "multirange"])
def test_a_samplers_seed_decides_its_draws(key):
    assert draw(key, 5).tolist() == draw(key, 5).tolist()


@pytest.mark.parametrize("stat", [("Probe/Step", 3), ("Probe/Café", 3)])
def test_a_statistic_is_framed_as_unity_frames_it(stat):
    frame = write_stats([stat])
    assert len(frame) == 42
    assert frame in b"".join(recorded("side_channels", "request"))

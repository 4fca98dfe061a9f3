"""Whatever a file holds, it gives episodes or a `DemoError`."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.connection.protocol.handshake import png
from tests.demos.samples import BARE_BRAIN, bare, file_of, image, pair, sample_demo
from unity_gym import demos
from unity_gym.errors import DemoError, UnityWarning

RECORDS = [pair(step, step) for step in range(4)]


@pytest.fixture
def read(tmp_path):
    def read_bytes(data, **options):
        (tmp_path / "a.demo").write_bytes(data)
        return demos.read(tmp_path / "a.demo", **options)

    return read_bytes


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "not a demonstration"),
        (b"fileFormatVersion: 2\n" * 9, "not a demonstration"),
        (b"\n<!DOCTYPE html>" * 9, "not a demonstration"),
        (b"\x08\x06\x12\x07pytorch" * 9, "not a demonstration"),
        (bytes(99), "not a demonstration"),
        (file_of([pair(0, 0), pair(0, [1, 1])]), "actions differ in length"),
        (file_of([pair(0, float("nan"))]), "not a 32-bit number"),
        (file_of([pair(0, 0), pair(0, 0, observations=[])]), "damaged"),
    ],
    ids=range(10),
)
def test_the_cause_and_the_file_are_named(read, data, cause):
    with pytest.raises(DemoError, match=rf"a\.demo\. .*{cause}"):
        read(data)


def test_a_cut_at_any_byte_before_the_records_end_is_reported(read):
    whole, end = file_of(RECORDS), len(file_of(RECORDS, closed=False))
    for size in range(1, end):
        with pytest.raises(DemoError, match="incomplete"):
            read(whole[:size])
    assert len(read(whole[:end]).episodes[0]) == 3


@pytest.mark.parametrize(("cut", "tail", "steps"), [(0, b"", 3), (5, b"", 2), (0, bytes(99), 3)])
def test_an_unclosed_recording_is_read_as_far_as_it_goes(read, cut, tail, steps):
    data = file_of(RECORDS, closed=False)
    with pytest.warns(UnityWarning, match=f"never closed.* {steps + 1} complete records"):
        (episode,) = read(data[: len(data) - cut] + tail).episodes
    assert episode.actions.tolist() == [1, 2, 3][:steps]


def test_files_joined_end_to_end_do_not_pass_for_one(read):
    with pytest.warns(UnityWarning, match="after its last record"):
        read(file_of(RECORDS) * 2)


def test_the_limit_holds_for_the_file_and_for_what_it_decodes_to(tmp_path):
    demo = sample_demo(image(200, 200, 3))
    for episode in demo.episodes:
        episode.observations[:] = 0
    demos.write(path := tmp_path / "black.demo", demo)
    pixels, size = 14 * 200 * 200 * 3, path.stat().st_size
    for limit, needed in [(size - 1, f"{size:,}"), (pixels, "1,68")]:
        with pytest.raises(DemoError, match=f"at least {needed}.*raise max_bytes"):
            demos.read(path, max_bytes=limit)
    assert len(demos.read(path, max_bytes=pixels + 1000).episodes) == 4


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    demos.write(path := tmp_path_factory.mktemp("demos") / "a.demo", sample_demo())
    old = [bare(step, step, id=-3, done=step == 2) for step in range(4)]
    files = [file_of(RECORDS), file_of(RECORDS, closed=False), file_of(old, BARE_BRAIN)]
    return [path.read_bytes(), *files]


EDIT = st.tuples(st.integers(0, 700), st.sampled_from([0, 1, 1, 1, 4]), st.binary(max_size=2))


@pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")
@settings(max_examples=250)
@given(which=st.integers(0, 3), edits=st.lists(EDIT, min_size=1, max_size=3))
def test_changed_bytes_give_whole_episodes_or_a_demo_error(read, originals, which, edits):
    data = bytearray(originals[which])
    for place, length, new in edits:
        data[place % len(data) : place % len(data) + length] = new
    try:
        demo = read(data, max_bytes=2**20)
    except DemoError:
        return
    for episode in demo.episodes:
        seen = episode.observations
        for sensor in seen.values() if isinstance(seen, dict) else [seen]:
            assert len(sensor) == len(episode) + 1 > 1


@pytest.mark.parametrize("files", [1, 2])
def test_a_mapping_that_would_cost_much_is_refused_before_decoding(read, files):
    black = [np.zeros((2000, 2000, 3), np.uint8)] * files
    record = pair(0, 0)
    del record.info.observations[:]
    record.info.observations.add(**png(*black, shape=(2000, 2000, 1), channel_mapping=[0] * 150))
    with (
        mock.patch.object(Image.Image, "frombytes", side_effect=AssertionError),
        pytest.raises(DemoError, match="averages 150 channels"),
    ):
        read(file_of([record] * 3))

"""Each shortcut in decoding gives what the general path gives."""

import io
from dataclasses import fields
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.connection.protocol.handshake import decoded, greeted, noise, png
from tests.scripted import KEY, Report, brain, floats, tick
from unity_gym._connection.protocol import image_files, records
from unity_gym.errors import ProtocolError

_shapes = st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=3), min_size=1, max_size=3)
# A zero is not sent, which is what makes the merged columns uneven.
_rewards = st.sampled_from([0.0, 0.0, -0.0, 0.5, -1.25])


@st.composite
def crowds(draw):
    shapes = draw(_shapes)
    odd_one = draw(st.none() | st.integers(1, 11))
    everyone_scores = draw(st.booleans())
    reports = []
    for row in range(draw(st.integers(1, 12))):
        own = [[2, 5], *shapes[1:]] if row == odd_one else shapes
        done = draw(st.booleans())
        reports.append(
            Report(
                id=draw(st.integers(0, 300)),
                sees=[floats(noise(*shape, seed=row + place)) for place, shape in enumerate(own)],
                reward=row + 1.0 if everyone_scores else draw(_rewards),
                done=done,
                truncated=done and draw(st.booleans()),
                group=draw(st.integers(0, 2)),
                group_reward=draw(_rewards),
                forbidden=draw(st.just(()) | st.tuples(*[st.booleans()] * 5)),
            )
        )
    return reports


def read(reports, merged_from, package):
    message = tick(reports, [brain(continuous=0, branches=(3, 2))])
    with mock.patch.object(records, "_MANY_RECORDS", merged_from):
        try:
            found = greeted(package=package)[0].feed(message).records[KEY]
        except ProtocolError as error:
            return str(error)
    return listed(found)


def listed(found):
    columns = [getattr(found, field.name) for field in fields(found)[3:-1]]
    return [(a.dtype, a.shape, a.tolist()) for a in (found.ids, *found.observations, *columns)]


@given(crowds(), st.sampled_from(["2.0.1", "4.0.0", "4.1.0"]))
def test_merged_records_read_as_single_ones_do(reports, package):
    assert read(reports, 1, package) == read(reports, 1000, package)


@given(st.integers(1, 200), st.integers(1, 200), st.integers(0, 9), st.booleans())
def test_the_usual_png_decodes_as_any_other(height, width, level, smooth):
    pixels = noise(height, width, 3, seed=level)
    if smooth:  # so that the encoder chooses other filters
        pixels = np.sort(np.sort(pixels, axis=0), axis=1)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=level)
    np.testing.assert_array_equal(
        image_files.decode_rgb_fast([file.getvalue()], height, width), [pixels]
    )


def test_usual_images_are_read_as_any_others():
    frames = [noise(5, 7, 3, seed=seed) for seed in range(3)]
    observations = [png(frame, shape=(3, 5, 7)) for frame in frames]
    np.testing.assert_array_equal(decoded(*observations), frames)
    with mock.patch.object(image_files, "decode_rgb_fast", return_value=None):
        np.testing.assert_array_equal(decoded(*observations), frames)

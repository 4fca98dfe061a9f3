"""The `cameras` extra changes only the speed: kornia-rs gives what Pillow gives."""

import io
import sys
import zlib
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.connection.protocol.handshake import noise
from tests.connection.protocol.malformed.mutations import png_chunks, png_of
from unity_gym._connection.protocol import image_files, images

pytest.importorskip("kornia_rs", reason="needs the cameras extra")


def file_of(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", **options)
    return file.getvalue()


def with_each_decoder(file, shape):
    def outcome():
        try:
            return images.decode(file, shape).tolist()
        except image_files.BadImageError as error:
            return str(error)

    with mock.patch.object(image_files, "_kornia_decoder", return_value=None):
        by_pillow = outcome()
    return outcome(), by_pillow


def test_the_usual_png_does_not_reach_pillow():
    pixels = noise(5, 7, 3)
    file = file_of(pixels)
    with mock.patch.object(image_files, "Image", None):
        np.testing.assert_array_equal(images.decode(file, (5, 7, 3)), pixels)


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 4), st.integers(0, 9), st.booleans())
def test_both_give_the_pixels_that_were_encoded(height, width, channels, level, smooth):
    pixels = noise(height, width, channels, seed=level)
    if smooth:  # so that the encoder chooses other filters
        pixels = np.sort(np.sort(pixels, axis=0), axis=1)
    file = file_of(pixels[..., 0] if channels == 1 else pixels, compress_level=level)
    assert with_each_decoder(file, pixels.shape) == (pixels.tolist(),) * 2


@pytest.mark.parametrize(
    "chunk", [(b"gAMA", b"\0\0\xb1\x8f"), (b"sRGB", b"\0"), (b"tRNS", bytes(6))]
)
def test_notes_on_colour_change_no_pixel(chunk):
    pixels = noise(5, 7, 3)
    pixels[0] = 0  # the colour that tRNS makes transparent
    header, *rest = png_chunks(file_of(pixels))
    assert with_each_decoder(png_of([header, chunk, *rest]), (5, 7, 3)) == (pixels.tolist(),) * 2


def test_both_refuse_any_number_of_missing_bytes():
    header, (kind, data), end = png_chunks(file_of(noise(3, 2, 3)))
    rows = zlib.decompress(data)
    for kept in range(len(rows)):
        file = png_of([header, (kind, zlib.compress(rows[:kept])), end])
        assert list(map(type, with_each_decoder(file, (3, 2, 3)))) == [str, str]


def test_no_damaged_byte_changes_a_pixel():
    pixels = noise(3, 2, 3)
    file = file_of(pixels)
    for place in range(len(file)):
        damaged = file[:place] + bytes([file[place] ^ 16]) + file[place + 1 :]
        for outcome in with_each_decoder(damaged, pixels.shape):
            assert isinstance(outcome, str) or outcome == pixels.tolist()


@pytest.mark.parametrize("module", [None, SimpleNamespace(__version__="0.1.9")])
def test_a_missing_or_other_version_is_left_alone(module):
    with mock.patch.dict(sys.modules, kornia_rs=module):
        assert image_files._kornia_decoder.__wrapped__() is None

"""PNGs other than 8-bit RGB, which a game's own sensor writes from other texture formats."""

import io
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from tests.connection.protocol.handshake import decoded, noise, png
from unity_gym.errors import ProtocolError

RGBA, NEXT = noise(5, 7, 4), noise(5, 7, 4, seed=1)
GRAY, BLANK = RGBA[..., 0], np.zeros((5, 7, 3), np.uint8)
STACKED = [0, 1, 2, 3, -1, -1, 4, 5, 6, 7, -1, -1]
NOTHING = np.zeros_like(RGBA)


@pytest.mark.parametrize(
    ("pictures", "mapping", "planes"),
    [
        ([RGBA], [], [RGBA]),
        ([RGBA], [0, 1, 2, 3], [RGBA]),
        ([RGBA], [0, 1, 2, 3, -1, -1], [RGBA]),
        ([RGBA], [-1, -1, -1, 0], [RGBA[..., 3]]),
        ([RGBA, NEXT], [], [RGBA, NEXT]),
        ([RGBA, NEXT], [], [RGBA, NEXT[..., :3]]),
        ([RGBA, NEXT], STACKED, [RGBA, NEXT]),
        ([BLANK, RGBA], STACKED, [NOTHING, RGBA]),
        ([BLANK, BLANK, RGBA], STACKED, [NOTHING, RGBA]),
        # The texture has an alpha channel that the sensor does not use.
        ([RGBA], [], [RGBA[..., :3]]),
        ([RGBA, NEXT], [], [RGBA[..., :3], NEXT[..., :3]]),
        ([BLANK, RGBA, NEXT], STACKED, [NOTHING, RGBA[..., :3], NEXT[..., 0]]),
        ([GRAY], [], [GRAY]),
        ([GRAY, NEXT[..., 0]], [], [GRAY, NEXT[..., 0]]),
        ([BLANK, GRAY], [0, 0, 0, 1, 1, 1], [BLANK[..., 0], GRAY]),
        ([RGBA[..., :2]], [], [RGBA[..., :2]]),
    ],
)
def test_each_channel_comes_from_its_own_place(pictures, mapping, planes):
    truth = np.dstack(planes)
    observation = png(*pictures, shape=truth.shape, channel_mapping=mapping)
    assert_array_equal(decoded(observation, observation), [truth, truth], strict=True)


def test_a_palette_gives_its_colours():
    image, file = Image.fromarray(RGBA[..., :3]).quantize(), io.BytesIO()
    image.save(file, "PNG")
    observation = {**png(BLANK, shape=BLANK.shape), "compressed_data": file.getvalue()}
    assert_array_equal(decoded(observation), [RGBA[..., :3]])


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (2, 3), (6, 4)])
def test_16_bits_are_refused_by_name(colour_type, channels):
    rows = (b"\0" + b"\x12\x34" * 7 * channels) * 5
    head = chunk(b"IHDR", struct.pack(">IIBB3x", 7, 5, 16, colour_type))
    file = b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    with pytest.raises(ProtocolError, match=r"16-bit PNG.*compression to None"):
        decoded({**png(BLANK, shape=(5, 7, channels)), "compressed_data": file})


@pytest.mark.parametrize("first", [(2**32 - 1, 2**32 - 1), (7, 1)])
def test_a_second_header_is_refused(first):
    heads = [chunk(b"IHDR", struct.pack(">IIBB3x", *size, 8, 6)) for size in (first, (7, 5))]
    one_row = chunk(b"IDAT", zlib.compress(b"\0" + b"\x12" * 7 * 4))
    file = b"".join([b"\x89PNG\r\n\x1a\n", *heads, one_row, chunk(b"IEND", b"")])
    with pytest.raises(ProtocolError, match="second header"):
        decoded({**png(BLANK, shape=(5, 7, 3)), "compressed_data": file})


def test_missing_channels_are_not_taken_for_the_blanks_of_a_stack():
    with pytest.raises(ProtocolError, match="it has 3 channels, and its mapping has 6"):
        decoded(png(RGBA[..., :3], shape=(5, 7, 6), channel_mapping=range(6)))


def test_a_mapping_cannot_average_without_end():
    with pytest.raises(ProtocolError, match="averages 150 channels into one"):
        decoded(png(BLANK, shape=(5, 7, 1), channel_mapping=[0] * 150))

"""Frames to a GIF."""

import io

import numpy as np
import pytest
from PIL import Image

from unity_gym._envs.gif import gif_bytes


@pytest.mark.parametrize(("height", "scale"), [(40, 6), (129, 1), (300, 1)])
def test_pixels_stay_whole_and_exact(height, scale):
    frame = np.random.default_rng(0).choice(np.uint8([0, 77, 255]), (height, 5, 3))
    with Image.open(io.BytesIO(gif_bytes([frame], 1000))) as gif:
        assert gif.info["duration"] == 20
        assert np.array_equal(gif.convert("RGB"), frame.repeat(scale, 0).repeat(scale, 1))


@pytest.mark.parametrize(("fps", "cause"), [(10, "one frame"), (0, "above 0")])
def test_bad_input(fps, cause):
    with pytest.raises(ValueError, match=cause):
        gif_bytes([], fps)

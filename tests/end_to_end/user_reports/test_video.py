"""Gymnasium's RecordVideo. MoviePy brings all of FFmpeg, so a list stands in for the encoder."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.wrappers import RecordVideo

from tests.connection.protocol.handshake import noise, png
from tests.scripted import asks, ends
from unity_gym import UnityEnv
from unity_gym.errors import SceneError


@pytest.fixture
def videos(monkeypatch):
    written = []

    def clip(frames, fps):
        return SimpleNamespace(write_videofile=lambda path, logger: written.append((frames, fps)))

    encoder = SimpleNamespace(ImageSequenceClip=clip)
    for name in ("moviepy", "moviepy.video.io.ImageSequenceClip"):
        monkeypatch.setitem(sys.modules, name, encoder)
    return written


def test_a_video_has_every_frame_of_a_channels_first_camera(scripted, videos, tmp_path):
    frames = noise(3, 6, 10, 3)
    first, second, last = ([png(frame, shape=(3, 6, 10))] for frame in frames)
    scripted([[asks(0, first)], [asks(0, second)], [ends(0, last), asks(0, first)]])
    camera = UnityEnv("scene", render_mode="rgb_array", graphics=False)
    with RecordVideo(camera, tmp_path / "videos") as env:
        env.reset()
        env.step([0])
        env.step([0])
    ((recorded, fps),) = videos
    np.testing.assert_array_equal(recorded, frames, strict=True)
    assert fps == 10


@pytest.mark.filterwarnings("ignore:.*zero frames to save")
def test_recording_a_scene_without_a_camera_is_explained(scripted, videos, tmp_path):
    scripted([[asks(0)]])
    with (
        RecordVideo(UnityEnv("scene", render_mode="rgb_array"), tmp_path / "videos") as env,
        pytest.raises(SceneError, match="Add a CameraSensor"),
    ):
        env.reset()
    assert videos == []

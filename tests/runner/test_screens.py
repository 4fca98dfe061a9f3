"""A camera build on a machine with no screen."""

from pathlib import Path

import numpy as np
import pytest

from tests.connection.process.fakes import needs_xvfb, x_accepts
from tests.connection.protocol.handshake import png
from tests.players.old import executable
from tests.scripted import asks
from unity_gym import UnityEnv
from unity_gym.errors import UnityWarning


@needs_xvfb
@pytest.mark.usefixtures("no_display")
def test_a_camera_gets_a_private_xvfb_which_ends_with_the_env(
    tmp_path, players, children, temp_folder
):
    with UnityEnv(executable(tmp_path, "0.16.0", "gridworld")) as env:
        assert env.reset()[0] in env.observation_space
        (player,) = players()
        assert "-nographics" not in player.cmdline()
        variables = player.environ()
        assert x_accepts(variables["DISPLAY"], variables["XAUTHORITY"])
        assert not x_accepts(variables["DISPLAY"])
        assert Path(variables["XAUTHORITY"]).parent.stat().st_mode & 0o077 == 0
    assert not children()
    assert not list(temp_folder.iterdir())


def test_frames_that_stay_flat_with_graphics_off_warn_once(scripted):
    scripted([[asks(0, [png(np.full((4, 4, 3), 205, np.uint8), shape=(3, 4, 4))])]] * 301)
    with (
        pytest.warns(UnityWarning, match="graphics") as caught,
        UnityEnv("scene", graphics=False) as env,
    ):
        env.reset()
        for _ in range(300):
            env.step([0])
    assert len(caught) == 1

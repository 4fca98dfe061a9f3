"""A camera on a server that has no screen."""

import numpy as np
import pytest

from tests.connection.protocol.handshake import png
from tests.scripted import asks
from unity_gym import UnityEnv
from unity_gym.errors import UnityWarning


@pytest.mark.parametrize("graphics", [None, True])
def test_a_camera_with_no_display_warns_once_what_to_install(
    scripted, monkeypatch, tmp_path, graphics
):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setenv("PATH", str(tmp_path))
    for variable in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    scripted([[asks(0, [png(np.full((4, 4, 3), 205, np.uint8), shape=(3, 4, 4))])]])
    with (
        pytest.warns(UnityWarning, match="no display.*(?i:install.*xvfb)") as caught,
        UnityEnv("scene", graphics=graphics) as env,
    ):
        env.reset(seed=1)
    assert len(caught) == 1

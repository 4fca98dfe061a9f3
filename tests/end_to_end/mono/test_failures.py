"""A player that quits, falls silent or never calls gives an error with the end of its log."""

import numpy as np
import pytest

from unity_gym import UnityEnv
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError

STAND_STILL = np.zeros(1, np.float32)


def test_a_game_that_quits_is_an_error_on_that_very_step(real_player):
    with UnityEnv(real_player("unity_quits")) as env:
        env.reset()
        assert [env.step(STAND_STILL)[1] for _ in range(2)] == [1 / 16, 1 / 16]

        with pytest.raises(PlayerExitedError, match="scene unity_quits"):
            env.step(STAND_STILL)


def test_a_scene_without_agents_times_out(real_player):
    with pytest.raises(PlayerTimeoutError, match=r"(?s)connect.*scene empty"):
        UnityEnv(real_player("empty"), timeout=1.5)


def test_a_development_build_silenced_by_nan_times_out_with_its_complaint(real_player):
    with UnityEnv(real_player("nan"), timeout=3) as env:
        env.reset()
        env.step(STAND_STILL)

        with pytest.raises(PlayerTimeoutError, match="NaN"):
            env.step(STAND_STILL)

"""The choice of a reset."""

import pytest

from unity_gym._runner.reset import PlayerStatus, Progress, ResetKind, choose_reset

ENDED = PlayerStatus(Progress.PLAYED, 3, True, False, is_between_episodes=True)


@pytest.mark.parametrize(
    ("changes", "seed", "mode", "kind"),
    [
        ({"progress": Progress.UNUSED}, None, "always", "NONE"),
        ({"progress": Progress.UNUSED}, 3, "relaunch", "NONE"),
        ({"progress": Progress.UNUSED}, 4, "when_needed", "RELAUNCH"),
        ({"progress": Progress.UNUSED, "has_pending_messages": True}, None, "when_needed", "SCENE"),
        ({}, None, "when_needed", "CONTINUE"),
        ({}, None, "relaunch", "CONTINUE"),
        ({}, None, "always", "SCENE"),
        ({}, 3, "when_needed", "RELAUNCH"),
        ({"has_pending_messages": True}, None, "when_needed", "SCENE"),
        ({"is_between_episodes": False}, None, "when_needed", "SCENE"),
        ({"is_between_episodes": False}, None, "relaunch", "RELAUNCH"),
        ({"progress": Progress.RESET}, None, "when_needed", "SCENE"),
        ({"progress": Progress.UNFINISHED}, None, "when_needed", "SCENE"),
        ({"is_alive": False}, None, "when_needed", "RELAUNCH"),
    ],
)
def test_the_kind_of_reset(changes, seed, mode, kind):
    assert choose_reset(ENDED._replace(**changes), seed, mode) is ResetKind[kind]

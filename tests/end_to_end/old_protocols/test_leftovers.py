"""No player outlives an error or a `close()`, wherever a socket turn stands."""

import pytest

from tests.end_to_end.old_protocols.episodes import generations, survivors
from tests.players.old import executable, journal
from tests.players.old.socket_link import FAULT_POINTS
from unity_gym import Simulation, UnityVectorEnv
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError, ProtocolError

ERRORS = {"exit": PlayerExitedError, "hang": PlayerTimeoutError, "garble": ProtocolError}
VERSIONS = "API-1", "API-2", "API-3"
# Launches are slow, so the versions take turns. A player that garbles never quits.
CASES = [
    (VERSIONS[(row + column) % 3], kind, point)
    for row, point in enumerate(FAULT_POINTS)
    for column, kind in enumerate(("exit", "garble"))
] + [("API-3", "hang", "state")]


@pytest.mark.parametrize(("version", "kind", "point"), CASES)
def test_a_fault_is_named_and_leaves_no_player(version, kind, point, tmp_path):
    build = executable(tmp_path, version, "contract", fault=f"{kind}:{point}")
    timeout = 5 if kind == "hang" else 30
    with pytest.raises(ERRORS[kind]), Simulation(build, graphics=False, timeout=timeout) as player:
        player.step()

    assert {"event": "fault", "kind": kind, "point": point} in journal(build)
    assert not survivors(build)


@generations(last=3)
def test_closing_with_a_step_under_way_leaves_no_player(generation, tmp_path):
    build = executable(tmp_path, generation.version, "walkers", areas=2)
    with UnityVectorEnv(build) as env:
        env.reset()
        env.step_async(env.action_space.sample())

    assert not survivors(build)

"""Players that die, freeze or are merely left waiting."""

import time

import pytest

from tests.players.old import executable
from tests.runner.counting import assert_plays_exactly, reset, step
from unity_gym import Simulation, UnityEnv, UnityVectorEnv
from unity_gym._connection.transport import Connection
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError, UnityWarning


@pytest.fixture
def build(tmp_path):
    return executable(tmp_path, "0.16.0", "walkers")


def test_time_spent_idle_does_not_count(build, monkeypatch):
    clock, idled = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: clock() + sum(idled))
    with UnityVectorEnv(build, timeout=30) as env:
        idled.append(3600)
        env.reset()
        idled.append(3600)
        env.step_async([[0.5, 0]])
        idled.append(3600)
        assert env.step_wait()[1].tolist() == [1.5]
        idled.append(3600)
        assert_plays_exactly(env, 1)


@pytest.mark.slow
@pytest.mark.parametrize("max_restarts", [0, 1])
def test_a_frozen_player_does_not_hold_up_the_news_of_a_dead_one(build, players, max_restarts):
    with UnityVectorEnv(build, 2, timeout=30, max_restarts=max_restarts) as env:
        reset(env)
        if max_restarts:
            players()[1].kill()
            with pytest.warns(UnityWarning, match="Player 1 is being restarted"):
                step(env)
        slow, doomed = players()
        slow.suspend()
        doomed.kill()
        with pytest.raises(PlayerExitedError, match="killed by SIGKILL while running"):
            step(env)

        assert players() == [slow]  # so its timeout had not come
        slow.resume()
        assert_plays_exactly(env, 2)
        assert slow in players()


@pytest.mark.slow
def test_a_dropped_env_ends_its_players_without_the_collector(build, children, temp_folder):
    env = UnityVectorEnv(build, 2)
    assert_plays_exactly(env, 2)
    del env
    assert not children()
    assert not list(temp_folder.iterdir())


def test_close_ends_a_player_that_ignores_the_request_to_quit(
    build, players, children, monkeypatch
):
    monkeypatch.setattr(
        "unity_gym._connection.session.endpoints.LaunchedEndpoint.quit_seconds", 0.1
    )
    with UnityEnv(build):
        players()[0].suspend()
    assert not children()


def test_the_exception_that_silenced_an_api_3_player_is_shown(legacy_player, monkeypatch):
    send = Connection.send
    # Actions for a brain that it does not have make Unity's own code throw.
    monkeypatch.setattr(
        Connection, "send", lambda self, data: send(self, data.replace(b"Brain", b"Drain"))
    )
    with (
        Simulation(legacy_player("counter"), timeout=5) as simulation,
        pytest.raises(PlayerTimeoutError, match=r"C# exception: \S*KeyNotFoundException"),
    ):
        simulation.step()

"""No player outlives its env. Unity's code spins for ever if the socket closes in mid-step."""

import itertools

import psutil
import pytest

from unity_gym import Simulation
from unity_gym._connection.transport import Connection
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError, ProtocolError

# On `camera`, a round takes seven sends: the command, its content, and five acknowledgements.
# The first step throws in Unity where later ones spin, so the last two rounds are the second step
# and a later reset.
SENDS = [*range(4), 6, 7, 8, *range(14, 18), 20, 21, 22]


@pytest.fixture
def players():
    """A function that lists the live Mono processes that this test has started."""

    def running():
        found = []
        for process in psutil.Process().children(recursive=True):
            try:
                if any(part.endswith("legacy-player.exe") for part in process.cmdline()):
                    found.append(process)
            except psutil.NoSuchProcess:
                pass
        return found

    yield running
    for process in running():
        process.kill()


@pytest.fixture
def at_send(monkeypatch):
    """A function that has `mishap` called just before one of our sends."""

    def install(number, mishap):
        numbers, send = itertools.count(), Connection.send

        def sending(connection, message):
            if next(numbers) == number:
                mishap()
            send(connection, message)

        monkeypatch.setattr(Connection, "send", sending)

    return install


def play(build, **options):
    with Simulation(build, graphics=False, **options) as simulation:
        simulation.step()
        simulation.step()
        simulation.reset()


def test_close_lets_the_player_quit_by_itself(legacy_player, players):
    with Simulation(legacy_player("counter")) as simulation:
        simulation.step()
        (player,) = players()
        simulation._driver.stop()
        assert psutil.wait_procs([player], timeout=10)[1] == []
        assert player.returncode == 0


@pytest.mark.parametrize("error", [KeyboardInterrupt, ProtocolError])
@pytest.mark.parametrize("number", SENDS)
def test_an_error_at_any_point_of_a_turn(legacy_player, players, at_send, number, error):
    seen = []

    def fail():
        seen.extend(players())
        raise error("stop")

    at_send(number, fail)
    with pytest.raises(error, match="stop"):
        play(legacy_player("camera"))

    assert [player.is_running() for player in seen] == [False]


@pytest.mark.parametrize("number", [0, 1, 14, 15, 16, 17])
def test_a_player_that_dies_at_any_point_of_a_turn(legacy_player, players, at_send, number):
    at_send(number, lambda: players()[0].kill())

    with pytest.raises(PlayerExitedError):
        play(legacy_player("camera"))


def test_a_player_that_hangs_is_ended_by_the_timeout(legacy_player, players, at_send):
    at_send(5, lambda: players()[0].suspend())  # in mid-step
    with Simulation(legacy_player("counter"), timeout=5) as simulation:
        with pytest.raises(PlayerTimeoutError):
            simulation.step()

        assert players() == []


def test_reset_recovers_from_an_interrupt_in_mid_step(legacy_player, players, at_send):
    def interrupt():
        raise KeyboardInterrupt

    at_send(7, interrupt)  # in place of the second step's actions
    with Simulation(legacy_player("counter")) as simulation:
        simulation.step()
        (first,) = players()
        with pytest.raises(KeyboardInterrupt):
            simulation.step()

        assert simulation.reset().records["CounterBrain"].observations[0][0, 0] == 0
        assert not first.is_running()
    assert players() == []


def test_an_unlisted_parameter_leaves_no_player(legacy_player, players):
    with pytest.raises(ValueError, match=r"'gaol'.*'goal'"):
        Simulation(legacy_player("counter"), parameters={"gaol": 1})

    assert players() == []

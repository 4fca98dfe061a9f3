"""What counts toward `timeout`, and that players are waited for side by side."""

import itertools
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.connection.process.fakes import eventually, write_script
from tests.connection.protocol.handshake import noise, png
from tests.players.old import executable
from tests.runner.counting import assert_plays_exactly
from tests.scripted import ScriptedPlayer, asks
from unity_gym import UnityEnv, UnityVectorEnv
from unity_gym._connection.transport import SocketSelector
from unity_gym.errors import PlayerTimeoutError, UnityWarning


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only while the pool waits. `jumps` adds seconds to the coming waits."""

    class Clock:
        now, jumps = 0.0, iter(())

    def wait(selector, sockets, seconds):
        Clock.now += seconds + next(Clock.jumps, 0)
        return ()

    monkeypatch.setattr(time, "monotonic", lambda: Clock.now)
    monkeypatch.setattr(SocketSelector, "wait", wait)
    return Clock


def delay_launches(monkeypatch, clock, seconds):
    """Keep each scripted player silent for its first `seconds`."""
    has_request = ScriptedPlayer.has_request

    def later(player):
        return clock.now >= vars(player).setdefault("due", clock.now + seconds) and has_request(
            player
        )

    monkeypatch.setattr(ScriptedPlayer, "has_request", later)


def test_a_silent_player_gets_its_timeout_and_no_more(scripted, clock):
    scripted([[asks(0)]])
    env = UnityEnv("scene", timeout=4)
    env.reset()
    with pytest.raises(PlayerTimeoutError):
        env.step([0])
    assert 4 <= clock.now < 4.3


def test_time_in_which_python_did_not_run_counts_toward_no_deadline(scripted, clock):
    scripted([[asks(0)], [], [], [], [asks(0, 1)]])
    env = UnityEnv("scene", timeout=4)
    env.reset()
    clock.jumps = itertools.repeat(5)
    assert env.step([0])[0] == [1]


def test_each_launch_has_its_own_timeout(scripted, clock, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":0")
    script = scripted([[asks(0, [png(noise(4, 4, 3), shape=(3, 4, 4))])]])
    delay_launches(monkeypatch, clock, 4)
    UnityEnv("scene", timeout=7)
    assert [player.graphics for player in script.players] == [False, True]
    assert clock.now > 7


def test_a_restart_does_not_count_toward_the_step_of_another_player(scripted, clock, monkeypatch):
    slow = [[asks(0)], [], [], [asks(0, 1)]]
    lives = [slow, [[asks(0)], ConnectionError()], [ConnectionError()], [[], [asks(0, 2)]]]
    scripted(lambda: (tick for tick in lives.pop(0)))
    delay_launches(monkeypatch, clock, 4)
    policies = {"Agent": print}  # with which the players wait for each other at every tick
    env = UnityVectorEnv(
        "scene", 2, expected_agents=1, timeout=5, max_restarts=2, policies=policies
    )
    env.reset()
    with pytest.warns(UnityWarning, match="being restarted"):
        assert env.step([[0], [0]])[0].tolist() == [[1], [2]]


def test_players_that_are_slow_to_quit_are_waited_for_together(scripted, clock, monkeypatch):
    def has_quit(player):
        return clock.now >= vars(player).setdefault("gone_at", clock.now + 2)

    script = scripted([[asks(0)]])
    monkeypatch.setattr(ScriptedPlayer, "quit_seconds", 5)
    monkeypatch.setattr(ScriptedPlayer, "has_quit", has_quit)
    with UnityVectorEnv("scene", 3, expected_agents=1) as env:
        env.reset(seed=1)
        assert 2 <= clock.now < 2.1
    assert 4 <= clock.now < 4.2
    assert [player.closed for player in script.players] == [True] * 6


def test_close_lets_a_player_finish_its_step_and_quit_by_itself(tmp_path):
    game = executable(tmp_path, "0.16.0", "walkers")
    build = write_script(tmp_path / "wrapper", f'"{game}" "$@"; echo $? > "{tmp_path}/code"')
    with UnityVectorEnv(build) as env:
        assert_plays_exactly(env, 1)
        env.step_async([[0, 0]])
    assert (tmp_path / "code").read_text() == "0\n"


STOPPED_IN_A_STEP = """
import sys, unity_gym
with unity_gym.UnityEnv(sys.argv[1], timeout=3) as env:
    env.reset()
    print(flush=True)
    sys.stdin.readline()
    print(flush=True)
    print(env.step([0.5, 0])[1])
"""


@pytest.mark.slow
def test_a_job_that_is_stopped_for_longer_than_the_timeout_goes_on(tmp_path):
    command = [sys.executable, "-c", STOPPED_IN_A_STEP, executable(tmp_path, "0.16.0", "walkers")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        python = psutil.Process(program.pid)
        (player,) = (child for child in python.children() if "--mlagents-port" in child.cmdline())
        player.suspend()
        program.stdin.write(b"\n")
        program.stdin.flush()
        program.stdout.readline()
        eventually(lambda: python.status() == psutil.STATUS_SLEEPING)
        program.send_signal(signal.SIGSTOP)
        time.sleep(3.5)
        program.send_signal(signal.SIGCONT)
        time.sleep(0.2)
        player.resume()
        assert program.stdout.read() == b"1.5\n"

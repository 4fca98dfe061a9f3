"""The caller's callbacks, signal handlers, threads and forks, in the middle of our calls."""

import os
import signal
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from tests.connection.process.fakes import eventually
from tests.connection.protocol.handshake import noise, png
from tests.players.old import executable
from tests.runner.counting import assert_plays_exactly
from tests.runner.interrupting import interrupt, lines_of
from tests.scripted import Tick, asks
from unity_gym import Simulation, UnityEnv, UnityVectorEnv
from unity_gym.errors import PlayerExitedError, UnityWarning
from unity_gym.side_channels import SideChannel

CHANNEL = uuid.UUID(int=7)
ERRORS = [ConnectionRefusedError, TimeoutError, PlayerExitedError]

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Calling(SideChannel):
    def __init__(self, call):
        super().__init__(CHANNEL)
        self.call = call

    def on_message_received(self, msg):
        self.call()


def with_a_message(scripted):
    return scripted([[asks(0)], Tick([asks(0)], [(CHANNEL, b"")]), [asks(0, 5)]])


def fail(error, *_):
    raise error("the caller's")


@pytest.fixture
def build(tmp_path):
    return executable(tmp_path, "0.16.0", "walkers")


@pytest.mark.parametrize("error", ERRORS)
def test_a_side_channels_exception_is_the_callers_and_costs_no_player(scripted, error):
    script = with_a_message(scripted)
    env = UnityEnv("scene", side_channels=Calling(partial(fail, error)), max_restarts=1)
    env.reset()
    with pytest.raises(error, match="the caller's"):
        env.step([0])
    assert (env.reset()[0], len(script.players)) == ([5], 1)


@pytest.mark.parametrize("error", ERRORS)
def test_a_policys_exception_is_the_callers_and_costs_no_player(scripted, error):
    script = scripted([[asks(0)], [asks(1, key="Rival")], [asks(0, 5)]])
    policies = {"Rival": partial(fail, error)}
    env = UnityEnv("scene", behavior="Agent", policies=policies, max_restarts=1)
    env.reset()
    with pytest.raises(error, match="the caller's"):
        env.step([0])
    assert (env.reset()[0], len(script.players)) == ([5], 1)


@pytest.mark.slow
def test_a_handlers_timeout_error_at_any_line_of_the_transport_arrives(build):
    with UnityEnv(build, max_restarts=9) as env:
        env.reset()
        step = partial(env.step, [0, 0])
        lines = [line for line in lines_of(step) if line[0].endswith("connection.py")]
        for line in lines:
            env.reset()
            assert interrupt(step, line, TimeoutError), line
        assert_plays_exactly(env, 1)
    assert len(lines) > 15


def test_a_handlers_timeout_error_is_not_taken_for_a_bad_image(scripted):
    scripted([[asks(0, [png(noise(4, 4), shape=(1, 4, 4))])]] * 200)
    decoders = "images.py", "image_files.py"
    with Simulation("scene", graphics=False) as simulation:
        lines = [line for line in lines_of(simulation.step) if line[0].endswith(decoders)]
        for line in lines:
            assert interrupt(simulation.step, line, TimeoutError), line
            simulation.reset()
    assert len(lines) > 15


@pytest.mark.slow
def test_close_from_a_thread_ends_the_step_and_starts_no_player(build, players):
    env = UnityVectorEnv(build, 2, max_restarts=3)
    env.reset()
    players()[0].suspend()
    env.step_async(np.zeros((2, 2)))
    with ThreadPoolExecutor(1) as thread:
        stepping = thread.submit(env.step_wait)
        eventually(stepping.running)
        env.close()
        assert not players()
        with pytest.raises(ValueError, match="is closed"):
            stepping.result()
    assert not players()


def test_close_from_a_signal_handler_ends_the_step_and_starts_no_player(build, players):
    env = UnityEnv(build, max_restarts=3)
    env.reset()
    players()[0].suspend()
    previous = signal.signal(signal.SIGUSR1, lambda *_: env.close())
    try:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGUSR1)).start()
        with pytest.raises(ValueError, match="is closed"):
            env.step([0, 0])
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert not players()


def test_close_from_a_side_channel_ends_the_step(scripted):
    script = with_a_message(scripted)
    env = UnityEnv("scene", side_channels=Calling(lambda: env.close()), max_restarts=3)
    env.reset()
    with pytest.raises(ValueError, match="is closed"):
        env.step([0])
    assert [player.closed for player in script.players] == [True]


def test_a_side_channel_cannot_reset_the_env_that_calls_it(scripted):
    with_a_message(scripted)
    env = UnityEnv("scene", side_channels=Calling(lambda: env.reset()))
    env.reset()
    with pytest.raises(ValueError, match="in the middle of a step"):
        env.step([0])
    assert env.reset()[0] == [5]


def test_a_forked_child_cannot_use_its_parents_player(build):
    with UnityEnv(build) as env:
        env.reset()
        if not (child := os.fork()):
            status = 1
            try:
                for call in (partial(env.step, [0, 0]), env.reset, partial(env.set_parameters, {})):
                    with pytest.raises(ValueError, match="before a fork"):
                        call()
                status = 0
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0
        assert env.step([0.5, 0])[1] == 1.5


def test_a_warning_points_at_the_callers_line(scripted):
    lives = [[[asks(0)], ConnectionError()], [[asks(0)]]]
    scripted(lambda: (tick for tick in lives.pop(0)))
    env = UnityEnv("scene", max_restarts=1)
    env.reset()
    with pytest.warns(UnityWarning, match="being restarted") as caught:
        env.step([0])
    assert caught[0].filename == __file__

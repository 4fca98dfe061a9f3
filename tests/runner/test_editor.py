"""Stop and Play in the Editor, for every class."""

import socket
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pytest

import unity_gym
from tests.connection.process.fakes import eventually
from tests.scripted import KEY, asks, floats
from unity_gym import (
    Simulation,
    UnityAECEnv,
    UnityAsyncEnv,
    UnityEnv,
    UnityGroupEnv,
    UnityParallelEnv,
    UnityVectorEnv,
)
from unity_gym.errors import PlayerExitedError, SceneError, UnityWarning

ACTIONS = {
    UnityEnv: [0],
    UnityVectorEnv: [[0]],
    UnityGroupEnv: [[[0]]],
    UnityParallelEnv: {"Agent_0": [0]},
    UnityAECEnv: [0],
    UnityAsyncEnv: {"Agent": [[0]]},
    Simulation: None,
}
each_class = pytest.mark.parametrize("kind", ACTIONS, ids=lambda kind: kind.__name__)
each_env = pytest.mark.parametrize("kind", list(ACTIONS)[:-1], ids=lambda kind: kind.__name__)


def reset(env):
    if isinstance(env, UnityAsyncEnv):
        env.async_reset()
        return env.recv()
    return env.reset()


def step(env):
    if isinstance(env, UnityAsyncEnv):
        env.send(ACTIONS[UnityAsyncEnv])
        return env.recv()
    return env.step(ACTIONS[type(env)])


class Editor:
    """A scripted scene that a test can stop at its next tick, and edit for its next Play."""

    def __init__(self, scripted):
        self.report, self.stops = asks(0), 0
        self.script = scripted(self.ticks)

    def ticks(self):
        report = self.report
        while not self.stops:
            yield [report]
        self.stops -= 1
        yield ConnectionError()


@pytest.fixture
def editor(scripted):
    return Editor(scripted)


@each_class
def test_stop_in_a_step_is_one_line_and_the_next_reset_waits_for_play(editor, kind):
    with kind(None, parameters={"gravity": 2}) as env:
        reset(env)
        editor.stops = 1
        with pytest.raises(PlayerExitedError, match=r"\A.* next reset\(\) waits for Play.*\Z"):
            step(env)
        assert len(editor.script.players) == 1
        reset(env)
        step(env)
    first, second = editor.script.players
    assert second.greeting.messages == first.greeting.messages
    assert editor.script.sent()[-1] == [[0]]


@each_class
@pytest.mark.parametrize("stops", [1, 3])
def test_stop_in_a_reset_waits_for_play(editor, kind, stops):
    with kind(None) as env:
        reset(env)
        step(env)
        editor.stops = stops
        reset(env)
        step(env)
    assert len(editor.script.players) == 1 + stops
    assert editor.script.sent()[-1] == [[0]]


@each_env
def test_with_max_restarts_a_step_waits_for_play(editor, kind):
    with kind(None, max_restarts=1) as env:
        reset(env)
        step(env)
        editor.stops = 1
        reset(env)  # which uses up no restart
        editor.stops = 1
        with pytest.warns(UnityWarning, match="end as truncated"):
            step(env)
        assert len(editor.script.players) == 3


EDITS = {
    "sensor": (
        asks(0, [floats([1, 2])]),
        {},
        r"its sensors were 'vector' \(1,\) float32, and are now 'vector' \(2,\) float32\.",
    ),
    "continuous": (asks(0), {"continuous": 2}, r"it had 1 continuous actions, and now has 2\."),
    "branches": (asks(0), {"branches": [3]}, r"branches were \[\], and are now \[3\]\."),
}


@each_env
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_named_and_can_be_undone(editor, kind, edit):
    report, actions, change = EDITS[edit]
    with kind(None) as env:
        reset(env)
        step(env)
        editor.stops, editor.report, editor.script.actions = 1, report, {None: actions}
        with pytest.raises(SceneError, match=f"has changed.*{change}.*make a new one"):
            reset(env)
        assert editor.script.players[-1].closed
        editor.report, editor.script.actions = asks(0), {}
        reset(env)
        step(env)


def test_a_sensor_that_a_new_name_has_moved_is_an_edit(editor):
    editor.report = asks(0, [floats([1], "a"), floats([2], "b")])
    with UnityEnv(None) as env:
        env.reset()
        editor.stops, editor.report = 1, asks(0, [floats([1], "a"), floats([2], "c")])
        assert env.reset()[0] == {"a": 1, "b": 2}
        editor.stops, editor.report = 1, asks(0, [floats([2], "b"), floats([1], "z")])
        with pytest.raises(SceneError, match=r"were 'a' .* are now 'b' "):
            env.reset()


@pytest.mark.parametrize("kind", [UnityEnv, UnityVectorEnv, UnityGroupEnv])
def test_rows_also_name_the_edit_of_a_renamed_behavior(editor, kind):
    with kind(None) as env:
        reset(env)
        editor.stops, editor.report = 1, asks(0, [floats([1, 2])], key="New")
        with pytest.raises(SceneError, match=r"'New' has changed.*are now 'vector' \(2,\)"):
            reset(env)


def test_a_simulation_takes_an_edit(editor):
    with Simulation(None) as simulation:
        simulation.reset()
        editor.stops, editor.report = 1, asks(0, [floats([1, 2])])
        assert simulation.reset().records[KEY].observations[0].tolist() == [[1, 2]]


@pytest.mark.slow
@pytest.mark.parametrize("max_restarts", [0, 5])
def test_the_trainer_trains_through_stop_and_play(scripted, max_restarts):
    ppo = pytest.importorskip("stable_baselines3").PPO
    script = scripted(lambda: ([asks(0, n)] if n < 20 else ConnectionError() for n in range(21)))
    with UnityAsyncEnv(None, max_restarts=max_restarts) as env, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Player 0 is being restarted")
        trainer = unity_gym.sb3.Trainer(env)
        model = trainer.add(ppo, "MlpPolicy", n_steps=16, batch_size=16, n_epochs=1)
        for _ in range(1 if max_restarts else 3):
            with suppress(*[PlayerExitedError] * (not max_restarts)):
                trainer.learn(48)
    assert model.num_timesteps >= 48
    assert len(script.players) == 3


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("moment", ["in a step", "between episodes", "before the first reset"])
def test_the_port_is_open_only_while_a_reset_waits(real_player, monkeypatch, moment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [real_player("seeded"), "--mlagents-port", str(port)]

    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(1))

        def play(call):
            waiting = threads.submit(call)
            eventually(lambda: is_listening(port))
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process, waiting.result()

        process, env = play(lambda: UnityEnv(None, port=port, timeout=60))
        stack.enter_context(env)
        action = np.zeros(env.action_space.shape, env.action_space.dtype)
        if moment != "before the first reset":
            env.reset()
        if moment == "between episodes":
            assert any(any(env.step(action)[2:4]) for _ in range(5))
        process.kill()
        process.wait()
        if moment == "in a step":
            with pytest.raises(PlayerExitedError, match=r"\A.*the Editor left Play mode.*\Z"):
                env.step(action)
        assert not is_listening(port)

        def interrupt(*arguments):
            raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr("unity_gym._runner.loop.PlayerLoop._check_alive", interrupt)
            with pytest.raises(KeyboardInterrupt):
                env.reset()
        assert not is_listening(port)

        play(env.reset)
        assert not is_listening(port)
        ends = [any(env.step(action)[2:4]) for _ in range(5)]
        assert ends == [False] * 4 + [True]

"""`OnnxPolicy` and the notebook functions work on RLlib's env."""

import itertools

import pytest

from tests.release.v0_1.stored import FILES
from tests.scripted import asks, ends
from unity_gym import UnityParallelEnv
from unity_gym.rllib import UnityMultiAgentEnv


def test_a_model_acts_as_in_the_parallel_env():
    policy = pytest.importorskip("unity_gym.onnx").OnnxPolicy(FILES / "balance.onnx")
    config = {"build": "builtin:balance", "seed": 0}
    with UnityMultiAgentEnv(config) as env, UnityParallelEnv(**config) as parallel:
        env.reset()
        parallel.reset()
        for _ in range(3):
            actions, expected = policy.act(env), policy.act(parallel)
            assert actions["Balance_0"].tolist() == expected["Balance_0"].tolist()
            env.step(actions)
            parallel.step(expected)


def test_watch_show_and_play():
    notebook = pytest.importorskip("unity_gym.notebook")
    policies = {
        "TicTacToe?team=0": lambda batch: batch.masks.argmax(axis=1),
        "TicTacToe": lambda batch: 8 - batch.masks[:, ::-1].argmax(axis=1),
    }
    with UnityMultiAgentEnv({"build": "builtin:tictactoe", "sensors": "board"}) as env:
        assert notebook.watch(env, policies, agent="TicTacToe_team1_1").rewards == (0, -1)
        with pytest.raises(ValueError, match="'nobody' never requested"):
            notebook.watch(env, agent="nobody")
        observations, _ = env.reset()
        ((name, observation),) = observations.items()
        assert notebook.show(env, observations) == notebook.show(env, observation, agent=name)
        _, _, middle_row, _, _, status = notebook.play(env).widget.children
        middle_row.children[1].click()
        assert "step 1" in status.value


def test_watch_stops_where_rllibs_episode_ends(scripted):
    notebook = pytest.importorskip("unity_gym.notebook")
    scripted(lambda: (tick for tick in itertools.cycle([[asks(0)], [ends(0), asks(1)]])))
    env = UnityMultiAgentEnv({"build": "scene", "census_steps": 0})
    with env, pytest.raises(ValueError, match="'Agent_1' never requested"):
        notebook.watch(env, agent="Agent_1")

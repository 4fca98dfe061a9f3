"""Tianshou collects from a scene with many agents and from a game of turns, within the masks."""

import numpy as np
import psutil
import torch
from tianshou.algorithm import MARLRandomDiscreteMaskedOffPolicyAlgorithm as RandomPlay
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv

from tests.by_id.page import block
from unity_gym import UnityAECEnv
from unity_gym.tianshou import UnityTianshouEnv


def allowed(buffer):
    steps, _ = buffer.sample(0)
    return np.asarray(steps.obs.mask)[np.arange(len(steps)), steps.act]


def test_dqn_learns_and_takes_no_masked_action(real_player):
    torch.manual_seed(0)
    np.random.seed(0)
    before = set(psutil.Process().children())
    names = {"build": real_player("learn_masked")}
    exec(block("Tianshou", "text"), names)
    assert allowed(names["collector"].buffer).sum() == 4000
    assert names["collector"].buffer.rew.min() >= 0  # the scene takes 100 for a masked action
    with UnityTianshouEnv(names["build"], seed=1) as env:
        collector = Collector(names["dqn"], env)
        random = collector.collect(n_episode=20, random=True, reset_before_collect=True)
        learned = collector.collect(n_episode=20)
    print(random.returns.mean(), learned.returns.mean())
    assert random.returns.min() >= 0
    assert learned.lens.tolist() == [10] * 20
    assert random.returns.mean() < (4.6 + 10) / 2 < learned.returns.mean()
    assert set(psutil.Process().children()) <= before


def test_a_game_of_turns_is_played_to_its_ends():
    with UnityAECEnv("builtin:tictactoe", expected_agents=2, mask_format="observation") as scene:
        game = PettingZooEnv(scene)
        players = [RandomPlay(action_space=game.action_space) for _ in range(2)]
        both = MultiAgentOffPolicyAlgorithm(algorithms=players, env=game)
        collector = Collector(both, DummyVectorEnv([lambda: game]), VectorReplayBuffer(999, 1))
        games = collector.collect(n_episode=30, reset_before_collect=True)
    assert allowed(collector.buffer).all()
    assert 5 <= games.lens.min() <= games.lens.max() <= 9
    for moves, returns in zip(games.lens, games.returns.tolist(), strict=True):
        assert sorted(returns) == [-1, 1] or (moves == 9 and returns == [0, 0])

"""RLlib's PPO trains on the runtime, with the example's settings, and outlives its players."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
import ray

from examples import rllib_cluster

pytestmark = pytest.mark.usefixtures("cluster")


@contextmanager
def built(config):
    algorithm = config.build_algo()
    try:
        yield algorithm
    finally:
        algorithm.stop()


def in_this_process(build, **options):
    """A fault fails the test: RLlib does not hide it by making the env again."""
    config = rllib_cluster.ppo_config({"build": build, "seed": 0, **options}, runners=0)
    return built(config.debugging(seed=0).fault_tolerance(restart_failed_sub_environments=False))


def test_ppo_learns_to_reach_the_target(real_player):
    """Random play earns -0.57, and the best 1.89."""
    with in_this_process(real_player("learn_reach")) as algorithm:
        means = []
        while len(means) < 40 and max(means, default=0) <= 1:
            returns = algorithm.train()["env_runners"]["agent_episode_returns_mean"]
            means.append(np.mean(list(returns.values())))
    print("mean returns:", np.round(means, 2))
    assert means[0] < 0
    assert means[-1] > 1


@pytest.mark.parametrize(
    ("scene", "policies"),
    [
        ("staggered_agents", 1),
        ("teams_groups", 2),
        ("turn_based", 2),
        ("spawn_despawn", 2),
        ("hybrid_actions", 1),
    ],
)
def test_every_policy_is_trained_on_a_ragged_scene(real_player, scene, policies):
    with in_this_process(real_player(scene), max_cycles=50) as algorithm:
        learners = algorithm.train()["learners"]
        algorithm.train()  # this batch begins in mid-episode
        for policy in algorithm.config.policies:
            weights = algorithm.get_module(policy).get_state().values()
            assert all(np.isfinite(layer).all() for layer in weights)
    losses = [own["policy_loss"] for own in learners.values() if "policy_loss" in own]
    assert len(losses) == policies
    assert np.isfinite(losses).all()


def test_a_lone_camera_goes_to_the_stock_cnn():
    config = rllib_cluster.ppo_config({"build": "builtin:teams", "sensors": "camera"}, runners=0)
    config.env_runners(rollout_fragment_length=8)
    config.training(num_epochs=1, train_batch_size_per_learner=8, minibatch_size=8)
    with built(config) as algorithm:
        assert np.isfinite(algorithm.train()["learners"]["Teams_team1"]["policy_loss"])
        assert "Conv2d" in repr(algorithm.get_module("Teams_team1"))


def test_the_example_plays_on_both_nodes():
    command = [sys.executable, rllib_cluster.__file__, "builtin:balance", "2"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "2 players, mean return" in done.stdout


def players_logging_to(folder):
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if "--mlagents-port" in (words := process.info["cmdline"] or [])
        and any(word.startswith(str(folder)) for word in words)
    ]


def comes_true(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def learns_from_new_steps(algorithm):
    before = algorithm.get_module("Reach").get_state()
    before = {name: np.array(weights) for name, weights in before.items()}
    steps = algorithm.train().get("env_runners", {}).get("num_env_steps_sampled", 0)
    after = algorithm.get_module("Reach").get_state()
    return steps > 0 and any((before[name] != after[name]).any() for name in before)


def test_training_outlives_a_player_and_a_node(cluster, real_player, tmp_path):
    env_config = {"build": real_player("learn_reach"), "log_dir": tmp_path, "max_restarts": 1}
    with built(rllib_cluster.ppo_config(env_config, runners=2)) as algorithm:
        runners = algorithm.env_runner_group

        def places():
            return runners.foreach_env_runner(
                lambda _: (ray.get_runtime_context().get_node_id(), os.getpid()),
                local_env_runner=False,
            )

        assert learns_from_new_steps(algorithm)
        first = dict(places())
        assert len(first) == len(players_logging_to(tmp_path)) == 2

        for _ in "max_restarts", "RLlib, which makes the env again":
            runner = psutil.Process(first[cluster.head_node.node_id])
            (player,) = set(players_logging_to(tmp_path)) & set(runner.children(recursive=True))
            player.kill()
            assert learns_from_new_steps(algorithm)
            assert len(set(players_logging_to(tmp_path)) - {player}) == 2
            assert dict(places()) == first

        (node,) = cluster.worker_nodes
        cluster.remove_node(node, allow_graceful=False)
        assert comes_true(lambda: len(players_logging_to(tmp_path)) == 1)
        assert learns_from_new_steps(algorithm)
        assert learns_from_new_steps(algorithm)
        assert runners.num_healthy_remote_workers() == 1

        cluster.add_node(node_ip_address="127.0.0.1")
        assert comes_true(lambda: algorithm.train() and runners.num_healthy_remote_workers() == 2)
        assert len(players_logging_to(tmp_path)) == 2
    assert comes_true(lambda: not players_logging_to(tmp_path))

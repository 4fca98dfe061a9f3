"""`UnityClusterEnv` shows what `UnityAsyncEnv` shows, also while players and nodes are lost."""

import dataclasses
import os
import pickle
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.end_to_end.mono.play_async import AsyncPlay
from tests.end_to_end.mono.test_async_env import assert_equals_the_truth
from unity_gym import UnityAsyncEnv
from unity_gym.cluster import UnityClusterEnv, _build_copy
from unity_gym.errors import LaunchError, PlayerExitedError, UnityWarning

pytestmark = pytest.mark.usefixtures("cluster")


def random_step(env, random):
    batches = env.recv()
    actions = {}
    for name, batch in batches.items():
        space = env.action_spaces[name]
        space.seed(int(random.integers(1000)))
        actions[name] = np.array([space.sample() for _ in range(len(batch))])
    env.send(actions)
    return batches


def as_lists(value):
    if dataclasses.is_dataclass(value):
        value = {name: part for name, part in vars(value).items() if name != "spaces"}
    if isinstance(value, dict):
        return {name: as_lists(part) for name, part in value.items()}
    return value.tolist()


def lose_a_node(cluster):
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)


def add_a_node(cluster):
    cluster.add_node(node_ip_address="127.0.0.1", num_cpus=2)


@pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")
@pytest.mark.parametrize("scene", ["like_soccer", "like_gridworld"])
def test_lockstep_gives_the_batches_of_the_async_env(real_player, scene):
    def play(kind):
        with kind(real_player(scene), 3, seed=5, graphics=False, parameters={"a": 1}) as env:
            env.async_reset()
            random = np.random.default_rng(0)
            return [as_lists(random_step(env, random)) for _ in range(30)], env.pop_stats()

    assert play(UnityClusterEnv) == play(UnityAsyncEnv)


@pytest.mark.parametrize("scene", ["turn_based", "spawn_despawn", "like_dungeon_escape"])
def test_every_transition_is_the_scenes_own_while_a_player_and_a_node_are_killed(
    cluster, recorded, scene
):
    build = recorded(scene)
    with (
        UnityClusterEnv(build, 4, min_players=1, max_restarts=1, graphics=False) as env,
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UnityWarning)
        game = AsyncPlay(env, build, warned)
        game.play(24)
        game.kill(0)
        game.send()
        game.play(5)
        lose_a_node(cluster)
        game.send()
        add_a_node(cluster)
        game.play(8)
        game.send()
        game.close()
    launches = [build.launches(player) for player in range(4)]
    assert sum(map(len, launches)) == 4 + 1 + 2
    for journal, own in zip(game.journals, launches, strict=True):
        assert_equals_the_truth(journal, own)


def test_in_lockstep_the_others_play_on_until_there_is_room(cluster, capfd):
    random = np.random.default_rng(0)
    with UnityClusterEnv("builtin:balance", 4, max_restarts=0, timeout=20) as env:
        env.async_reset()
        random_step(env, random)
        lose_a_node(cluster)
        with pytest.warns(UnityWarning, match="Ray has lost its actor"):
            while "waits for room in Ray. 4 players need 4 CPUs" not in capfd.readouterr().err:
                batch = random_step(env, random)["Balance"]
        assert len({*batch.players, *batch.ended.players}) == 2
        env.async_reset()
        add_a_node(cluster)
        while len(set((batch := random_step(env, random)["Balance"]).players)) < 4:
            pass


def test_a_cluster_that_is_too_small_says_what_it_waits_for():
    with pytest.raises(LaunchError, match=r"6 players need 6 CPUs.* has 4.*cpus_per_player"):
        UnityClusterEnv("builtin:balance", 6, timeout=6)
    with UnityClusterEnv("builtin:balance", 6, cpus_per_player=0.5) as env:
        copy = pickle.dumps(env)
    with pickle.loads(copy) as env:
        assert (type(env), env.num_processes) == (UnityClusterEnv, 6)


def test_a_players_log_comes_back_with_its_error(tmp_path):
    (build := tmp_path / "game.x86_64").write_text("#!/bin/sh\necho No licence; exit 3\n")
    build.chmod(0o755)
    with pytest.raises(PlayerExitedError, match=r"(?s)On the node 127.0.0.1: .*code 3.*No licence"):
        UnityClusterEnv(build, 1, graphics=False)


def test_a_copy_is_whole_executable_and_made_once(real_player, tmp_path, monkeypatch):
    folder = shutil.copytree(real_player("live").parent, tmp_path / "build")
    for name in ("empty", ".git/secret", "results/a/unity_gym_run.json", "Player.log"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    monkeypatch.setattr(_build_copy, "_CHUNK_BYTES", 100_000)
    files = _build_copy.BuildFiles.of(str(folder / "live.x86_64"))
    assert files.found() == str(folder / "live.x86_64")
    chunks = list(files.chunks())
    (folder / "empty").write_text("changed")
    assert files.found() is None
    copy = Path(files.unpacked(chunks))
    assert files.unpacked(iter(pytest.fail, None)) == files.found() == str(copy)
    assert os.access(copy, os.X_OK)
    assert {x.name for x in folder.iterdir()} - {x.name for x in copy.parent.iterdir()} == {
        ".git",
        "results",
        "Player.log",
    }


def test_an_sb3_trainer_takes_the_env():
    from stable_baselines3 import PPO

    from unity_gym import sb3

    with UnityClusterEnv("builtin:balance", 2) as env:
        trainer = sb3.Trainer(env)
        model = trainer.add(PPO, "UnityPolicy", n_steps=64)
        trainer.learn(128)
    assert model.num_timesteps == 128


def test_no_player_outlives_a_driver_that_is_killed(recorded):
    build = recorded("live")
    program = "import sys, unity_gym; env = unity_gym.cluster.UnityClusterEnv(sys.argv[1], 4)"
    program += "; print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", program, build], **pipes) as driver:
        driver.stdout.readline()
        players = [psutil.Process(build.launches(n)[-1].pid) for n in range(4)]
        driver.kill()
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in players):
        time.sleep(0.1)  # the test's own time limit ends this

"""The examples run as they stand, and PPO beats random play on the built-in scenes."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from unity_gym import UnityAsyncEnv, UnityEnv

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.slow


@pytest.fixture
def sb3():
    return pytest.importorskip("stable_baselines3", reason="needs the sb3 extra")


def output_of(example, *arguments, cwd=None):
    command = [sys.executable, EXAMPLES / example, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return done.stdout


def random_return(build, **options):
    """Return the mean over 200 episodes of random legal actions."""
    total = 0.0
    with UnityEnv(build, seed=0, **options) as env:
        env.action_space.seed(0)
        for _ in range(200):
            _, info = env.reset()
            ended = ()
            while not any(ended):
                _, reward, *ended, info = env.step(env.action_space.sample(info.get("action_mask")))
                total += reward
    return total / 200


@pytest.mark.parametrize("arguments", [[], ["builtin:balance"]])
def test_the_gymnasium_loop_plays_five_episodes(arguments):
    returns = re.findall(r"episode \d: return (\S+)", output_of("gymnasium_loop.py", *arguments))
    assert np.isfinite(np.float32(returns)).tolist() == [True] * 5


@pytest.mark.parametrize(
    ("example", "build", "parameters", "margin"),
    [
        ("ppo.py", "builtin:balance", {}, 5),
        ("maskable_ppo.py", "builtin:gridworld", {"size": 3}, 0.5),
    ],
)
def test_a_training_example_shows_progress_and_beats_random_play(
    sb3, example, build, parameters, margin
):
    *progress, result = output_of(example).splitlines()
    assert sum("steps: recent return" in line for line in progress) > 3
    before, after = map(float, re.findall(r"(\S+) (?:before|after)", result))
    assert after > max(before, random_return(build, parameters=parameters)) + margin


def test_ppo_without_masks_beats_random_play_on_gridworld(sb3):
    from stable_baselines3.common.evaluation import evaluate_policy

    from unity_gym.sb3 import UnityVecEnv

    small = {"size": 3}
    with UnityVecEnv("builtin:gridworld", num_areas=8, parameters=small, seed=0) as env:
        model = sb3.PPO("CnnPolicy", env, n_steps=64, n_epochs=4, seed=0).learn(8_000)
        learnt, _ = evaluate_policy(model, env, n_eval_episodes=200, deterministic=False)
    chance = random_return("builtin:gridworld", parameters=small)
    print(f"mean return: {chance:.2f} by chance, {learnt:.2f} learnt")
    assert learnt > chance + 0.5


def test_a_trained_team_beats_its_untrained_self_and_the_scripted_team(sb3):
    *progress, result = output_of("team_vs_opponent.py").splitlines()
    assert sum("steps: recent return" in line for line in progress) > 3
    # An untrained policy draws its moves evenly, so `before` is the return of random play.
    before, after = map(float, re.findall(r"(\S+) (?:before|after)", result))
    assert before < -3
    assert after > 3


def test_a_table_of_values_beats_a_random_opponent_at_tictactoe():
    results = re.findall(r"(\w+) +won (\d+)%.*lost (\d+)%", output_of("turn_based.py"))
    lead = {stage: int(won) - int(lost) for stage, won, lost in results}
    assert abs(lead["before"]) < 25  # between two random players there is none, but for chance
    assert lead["after"] > 60


def losses_to_a_random_player(policy, games):
    """Return how many of so many games team 0 loses as the first to move, and as the second."""
    rng, moves_first, results = np.random.default_rng(0), {}, {True: [], False: []}
    with UnityAsyncEnv("builtin:tictactoe", sensors=["board"], num_areas=64, seed=1) as env:
        env.async_reset()
        while min(map(len, results.values())) < games:
            batch = env.recv()["TicTacToe"]
            own = batch.ended.teams == 0
            for slot, reward in zip(batch.ended.slots[own], batch.ended.rewards[own], strict=True):
                results[moves_first.pop(slot)].append(reward)
            for row in np.flatnonzero(batch.episode_starts):
                moves_first[batch.slots[row]] = not batch.observations[row].any()
            chance = (rng.uniform(1, 2, batch.masks.shape) * batch.masks).argmax(axis=1)
            env.send({"TicTacToe": np.where(batch.teams == 0, policy(batch), chance)})
    return [own[:games].count(-1) for own in results.values()]


def test_the_model_from_self_play_seldom_loses_to_a_random_player(sb3, tmp_path):
    """A random player loses 29% of its games when it moves first, and 58% when second."""
    pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    from unity_gym.onnx import OnnxPolicy

    assert len((EXAMPLES / "self_play.py").read_text().splitlines()) < 30
    assert "Saved TicTacToe.onnx" in output_of("self_play.py", cwd=tmp_path)
    first, second = losses_to_a_random_player(OnnxPolicy(tmp_path / "TicTacToe.onnx"), 1000)
    print(f"of 1,000 games each, it lost {first} as the first player and {second} as the second")
    assert first < 50
    assert second < 50

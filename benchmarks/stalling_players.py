"""What `min_players=1` gains over lockstep when players stall, and when one of them restarts."""

import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
from step_cost import scene_build

from unity_gym import UnityAsyncEnv

PLAYERS, STALL_MS, BLOCK_SECONDS, BLOCKS = 4, 40, 4, 5


def started(build, min_players):
    args = ["--stall", STALL_MS, "--period", 1]
    options = {"args": args, "graphics": False, "max_restarts": BLOCKS, "seed": 0}
    env = UnityAsyncEnv(build, PLAYERS, min_players=min_players, **options)
    env.async_reset()
    return env


def step(env):
    batch = env.recv()["Live"]
    env.send({"Live": np.zeros((len(batch), 2), np.float32)})
    return batch


def decisions_a_second(env):
    decisions, began = 0, time.perf_counter()
    while (seconds := time.perf_counter() - began) < BLOCK_SECONDS:
        decisions += len(step(env))
    return decisions / seconds


def during_a_restart(env):
    """Kill a player. Return the seconds until the new one decides, and the others' decisions."""
    for _ in range(50):  # so that every player is under way
        step(env)
    player = next(c for c in psutil.Process().children() if "--mlagents-port" in c.cmdline())
    decisions, began = np.zeros(PLAYERS, int), time.perf_counter()
    player.kill()
    while not (batch := step(env)).ended.restarted.any():
        decisions[batch.players] += 1
    decisions[batch.ended.players[batch.ended.restarted]] = 0
    return time.perf_counter() - began, decisions.sum()


def main(build):
    print(f"{PLAYERS} players that each stall for {STALL_MS} ms in a step, with probability 1/4")
    with started(build, PLAYERS) as lockstep, started(build, 1) as free:
        # They take turns, so that a busy machine slows both alike. The first block warms them up.
        _, *blocks = ([*map(decisions_a_second, (lockstep, free))] for _ in range(BLOCKS + 1))
    slow, fast = map(statistics.median, zip(*blocks, strict=True))
    print(f"  decisions a second: {slow:.0f} in lockstep, {fast:.0f} with min_players=1")
    print(f"  ratio: {fast / slow:.2f}")
    warnings.filterwarnings("ignore", "Player . is being restarted")
    for min_players in (PLAYERS, 1):
        with started(build, min_players) as env:
            restarts = [during_a_restart(env) for _ in range(BLOCKS)]
        seconds, decisions = map(statistics.median, zip(*restarts, strict=True))
        print(
            f"  min_players={min_players}: a restart takes {seconds:.2f} s, "
            f"in which the others make {decisions} decisions"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(scene_build(Path(folder)))

"""The rate of 32 slow players on four Ray nodes of this machine, against that of one player."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from step_cost import MONO_PLAYERS

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.ray_cluster import local_cluster
from unity_gym import UnityAsyncEnv

PLAYERS, NODES, SECONDS = 32, 4, 15
BUILD = MONO_PLAYERS / "4.0.0" / "slow.x86_64"  # which sleeps for 50 ms in each step
OPTIONS = {"graphics": False, "timeout": 300}


def measure(env):
    """Return the players' steps a second, and this process's CPU seconds for one."""
    with env:
        env.async_reset()
        for seconds in (3, SECONDS):  # the first round warms up
            steps, began, cpu = 0, time.perf_counter(), time.process_time()
            while time.perf_counter() - began < seconds:
                batch = env.recv()["Slow"]
                env.send({"Slow": np.zeros((len(batch), 2), np.float32)})
                steps += len({*batch.players, *batch.ended.players})
        return steps / (time.perf_counter() - began), (time.process_time() - cpu) / steps


def main():
    from unity_gym.cluster import UnityClusterEnv

    argparse.ArgumentParser(description=__doc__).parse_args()
    with local_cluster([PLAYERS // NODES] * NODES):
        alone, _ = measure(UnityAsyncEnv(BUILD, **OPTIONS))
        print(f"One player, without Ray: {alone:.1f} steps a second")
        for least in (1, PLAYERS):
            rate, cpu = measure(UnityClusterEnv(BUILD, PLAYERS, min_players=least, **OPTIONS))
            share = rate / (PLAYERS * alone)
            print(
                f"min_players={least}: {rate:.0f}/s, {share:.0%}; driver {cpu * 1e3:.2f} ms a step"
            )


if __name__ == "__main__":
    main()

"""How the PettingZoo envs scale: CPU with the number of agents, and memory with respawns.

The sizes take turns in short blocks, so that a busy machine slows them all alike. Only Python's
CPU time counts, not the player's.
"""

import argparse
import gc
import statistics
import tempfile
import time
import tracemalloc
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from step_cost import scene_build

from unity_gym import UnityAECEnv, UnityParallelEnv

SIZES = (10, 100, 1000)
DECISIONS_IN_A_BLOCK = 5000
EPISODE_STEPS = 5  # so that every block has the same share of endings, at any size
ACTION = np.zeros(2, np.float32)


def play_parallel(env, decisions):
    while decisions > 0:
        decisions -= len(env.agents)
        env.step(dict.fromkeys(env.agents, ACTION))


def play_aec(env, decisions):
    while decisions > 0:
        _, _, terminated, truncated, _ = env.last()
        has_ended = terminated or truncated
        decisions -= not has_ended
        env.step(None if has_ended else ACTION)


PLAYS = {UnityParallelEnv: play_parallel, UnityAECEnv: play_aec}


def started(kind, build, agents, episode_steps):
    args = ["--agents", str(agents), "--maxstep", str(episode_steps), "--period", "1"]
    env = kind(build, args=args, respawn="join", graphics=False)
    env.reset()
    return env


def cpu_per_decision(kind, build, blocks):
    """Return the median microseconds for one agent's step, at each size."""

    def timed(env):
        began = time.process_time()
        PLAYS[kind](env, DECISIONS_IN_A_BLOCK)
        return (time.process_time() - began) / DECISIONS_IN_A_BLOCK * 1e6

    with ExitStack() as stack:
        envs = [stack.enter_context(started(kind, build, n, EPISODE_STEPS)) for n in SIZES]
        _warm_up, *rounds = ([timed(env) for env in envs] for _ in range(1 + blocks))
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def is_for_names(traceback):
    return any(Path(frame.filename).name == "names.py" for frame in traceback)


def growth(kind, build, respawns):
    """Return the respawns played, and the bytes gained in the table of names and elsewhere."""

    def held():
        gc.collect()
        sites = tracemalloc.take_snapshot().statistics("traceback")
        names = sum(site.size for site in sites if is_for_names(site.traceback))
        return np.array([len(env.possible_agents), names, sum(site.size for site in sites) - names])

    with started(kind, build, agents=100, episode_steps=1) as env:
        tracemalloc.start(2)  # a named tuple is allocated one frame below its maker
        PLAYS[kind](env, 1000)
        before = held()
        while len(env.possible_agents) - before[0] < respawns:
            PLAYS[kind](env, 1000)
        gained = held() - before
        tracemalloc.stop()
    return gained


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=5)
    parser.add_argument("--respawns", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        build = scene_build(Path(scratch))
        print(f"{'env':17} {'agents':>8} {'CPU µs an agent':>16} {'ratio':>6}")
        for kind in PLAYS:
            costs = cpu_per_decision(kind, build, options.blocks)
            for size, cost in zip(SIZES, costs, strict=True):
                print(
                    f"{kind.__name__:17} {size:8} {cost:16.1f} {cost / costs[0]:6.2f}", flush=True
                )
        print(f"\n{'env':17} {'respawns':>8} {'names, B each':>16} {'the rest, B each':>17}")
        for kind in PLAYS:
            count, names, rest = growth(kind, build, options.respawns)
            figures = f"{count:8} {names / count:16.1f} {rest / count:17.2f}"
            print(f"{kind.__name__:17} {figures}", flush=True)


if __name__ == "__main__":
    main()

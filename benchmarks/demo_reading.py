"""How reading a demonstration scales: the same episodes once, and ten times over.

Give it `.demo` files. With none, it records a built-in scene.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from unity_gym import UnityEnv, demos

REPEATS = 3


def recorded(path):
    with demos.Recorder(UnityEnv("builtin:gridworld", seed=0), path) as env:
        env.reset()
        for _ in range(500):
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
    return path


def peak_bytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def cost(path):
    """Return the CPU seconds of one read, and by how much it raised this process's peak memory."""
    before, start = peak_bytes(), time.process_time()
    demos.read(path)
    return time.process_time() - start, peak_bytes() - before


def compare(pool, source, folder):
    demo, costs = demos.read(source), []
    for times in (1, 10):
        demos.write(path := folder / "scaled.demo", replace(demo, episodes=demo.episodes * times))
        seconds, memory = map(min, zip(*pool.map(cost, [path] * REPEATS, 1), strict=True))
        costs.append((seconds, memory))
        size = path.stat().st_size
        print(
            f"{source.name} × {times}: {size / 1e6:.1f} MB, {seconds:.3f} s, {memory / 1e6:.0f} MB"
        )
    (seconds, memory), (more_seconds, more_memory) = costs
    print(f"  time × {more_seconds / seconds:.1f}, memory × {more_memory / memory:.1f}")


if __name__ == "__main__":
    # Each read gets a new process, from a server that never grows, so its peak is its own.
    processes = multiprocessing.get_context("forkserver")
    with processes.Pool(1, maxtasksperchild=1) as pool, tempfile.TemporaryDirectory() as name:
        for source in [*map(Path, sys.argv[1:])] or [recorded(Path(name, "gridworld.demo"))]:
            compare(pool, source, Path(name))

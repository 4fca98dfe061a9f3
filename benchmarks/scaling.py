"""How the vector env scales with processes and with agents, and what importing costs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import ExitStack
from pathlib import Path

from step_cost import scene_build

from unity_gym import UnityVectorEnv

WAIT_SECONDS = 0.05  # as in the scene `slow`
OBSERVATION_FLOATS = 216


def started(build, processes=1, **flags):
    args = [word for flag, value in flags.items() for word in (f"--{flag}", value)]
    env = UnityVectorEnv(build, processes, args=args, graphics=False)
    env.reset()
    return env


def seconds_a_step(env, steps, clock, meanwhile=lambda: None):
    actions, began = env.action_space.sample(), clock()
    for _ in range(steps):
        env.step_async(actions)
        meanwhile()
        env.step_wait()
    return (clock() - began) / steps


def with_processes(build):
    print(f"Players that each wait {WAIT_SECONDS * 1000:g} ms a step")
    rates = []
    for processes in (1, 8):
        with started(build, processes, wait=WAIT_SECONDS) as env:
            seconds = seconds_a_step(env, 60, time.perf_counter)
            overlapped = seconds_a_step(
                env, 20, time.perf_counter, lambda: time.sleep(WAIT_SECONDS)
            )
        rates.append(processes / seconds)
        print(
            f"  {processes} processes: {rates[-1]:.0f} steps a second, {rates[-1] / rates[0]:.2f}x;"
            f" with a learner that takes as long, a step takes {overlapped / seconds:.2f}x"
        )


def with_agents(build, sizes=(512, 5120)):
    print(f"Agents with {OBSERVATION_FLOATS} floats and three branches")
    with ExitStack() as stack:
        scene = {"obs": OBSERVATION_FLOATS, "branches": "3,3,3"}
        envs = [stack.enter_context(started(build, agents=size, **scene)) for size in sizes]
        # A block is one episode, so that each has its endings.
        rounds = [[seconds_a_step(env, 100, time.process_time) for env in envs] for _ in range(3)]
        costs = [statistics.median(t) / n for n, *t in zip(sizes, *rounds, strict=True)]
        for env, size, cost in zip(envs, sizes, costs, strict=True):
            tracemalloc.start()
            seconds_a_step(env, 100, time.process_time)
            peak = tracemalloc.get_traced_memory()[1] / (size * OBSERVATION_FLOATS * 4)
            tracemalloc.stop()
            print(
                f"  {size} agents: {cost * 1e6:.2f} µs of CPU each, {cost / costs[0]:.2f}x; "
                f"peak memory {peak:.1f} times a tick's floats"
            )


def of_importing(cache):
    code = (
        "from time import perf_counter as now; began = now(); import gymnasium; middle = now(); "
        "import unity_gym; print(middle - began, now() - middle)"
    )
    # Compiled files are there for an installed package, so the first run makes them.
    variables = os.environ | {"PYTHONPYCACHEPREFIX": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    _, *runs = (
        subprocess.check_output([sys.executable, "-c", code], env=variables) for _ in range(8)
    )
    first, second = (statistics.median(float(run.split()[n]) for run in runs) for n in (0, 1))
    print(f"import unity_gym adds {second * 1000:.0f} ms to gymnasium's {first * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with_processes(scene_build(Path(folder), "slow"))
        with_agents(scene_build(Path(folder)))
        of_importing(Path(folder) / "compiled")

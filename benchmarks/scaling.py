"""How the envs scale with processes and with agents, and what importing costs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import ExitStack
from pathlib import Path

from gymnasium.vector.utils import batch_space
from step_cost import medians, scene_build

from unity_gym import UnityAsyncEnv, UnityGroupEnv, UnityVectorEnv

WAIT_SECONDS = 0.05  # as in the scene `slow`
OBSERVATION_FLOATS = 216
SCENE = ["--obs", OBSERVATION_FLOATS, "--branches", "3,3,3", "--group", 4]
TEN_TIMES = {"agents": [(1, 256), (1, 2560)], "players": [(1, 32), (10, 32)]}  # players, agents
BLOCKS, STEPS = 5, 10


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


def rounds_of(env):
    """Return a function that plays until every agent has decided once more."""
    if not isinstance(env, UnityAsyncEnv):
        env.reset()
        actions = env.action_space.sample()
        return lambda: env.step(actions)
    env.async_reset()
    agents = rows = len(env.recv()["Live"])
    actions = batch_space(env.action_spaces["Live"], agents).sample()

    def play_round():
        nonlocal rows
        decisions = 0
        while decisions < agents:
            env.send({"Live": actions[:rows]})
            rows = len(env.recv()["Live"])
            decisions += rows

    return play_round


def cpu_seconds(play_round):
    began = time.process_time()
    for _ in range(STEPS):
        play_round()
    return (time.process_time() - began) / STEPS


def peak_bytes(play_round):
    tracemalloc.start()
    cpu_seconds(play_round)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def with_ten_times(build, kind, what):
    with ExitStack() as stack:
        plays, sizes = [], []
        for players, agents in TEN_TIMES[what]:
            env = kind(build, players, args=["--agents", agents, *SCENE], graphics=False)
            plays.append(rounds_of(stack.enter_context(env)))
            sizes.append(players * agents)
        _warm_up, *blocks = ([cpu_seconds(play) for play in plays] for _ in range(1 + BLOCKS))
        cpu = [seconds / size for seconds, size in zip(medians(blocks), sizes, strict=True)]
        memory = [peak_bytes(play) / size for play, size in zip(plays, sizes, strict=True)]
    print(
        f"{kind.__name__}, 10 times the {what}: for each agent, {cpu[1] / cpu[0]:.2f}x the CPU and "
        f"{memory[1] / memory[0]:.2f}x the peak memory, which is "
        f"{memory[1] / (4 * OBSERVATION_FLOATS):.1f} times its floats"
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
        live = scene_build(Path(folder))
        for kind in (UnityVectorEnv, UnityAsyncEnv, UnityGroupEnv):
            for what in TEN_TIMES:
                with_ten_times(live, kind, what)
        of_importing(Path(folder) / "compiled")

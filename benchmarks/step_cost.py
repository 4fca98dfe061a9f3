"""What a step costs in Python, beside Unity's own client, on the same scene in the same run.

The clients take turns in short blocks, so that a busy machine slows them all alike. The peer is
installed, once, into an environment of its own.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import venv
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The scene's arguments, and the steps in a block.
WORKLOADS = {
    "1-agent": ("--agents 1 --obs 8", 200),
    "12-agents": ("--agents 12 --obs 8", 150),
    "64-crawlers": ("--agents 64 --obs 158 --continuous 20", 50),
    "512-agents": ("--agents 512 --obs 216 --branches 3,3,3", 15),
    "16-cameras": ("--agents 16 --pixels 84 --branches 5", 20),
}
MONO_PLAYERS = Path(__file__).resolve().parents[1] / "build" / "mono"
CLIENTS = ["vector", "pillow", "async", "group", "single", "sb3", "parallel", "aec"]


def peer_python(folder):
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        venv.create(folder, symlinks=True, with_pip=True)
        install = [python, "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, "numpy", "pillow", "protobuf", "grpcio", "packaging"], check=True)
        # The same client as mlagents-envs, with its generated code rebuilt for current protobuf.
        peer = ["--no-deps", "--ignore-requires-python", "mlagents-envs-aai==1.0.0"]
        subprocess.run([*install, *peer], check=True)
        (folder / "installed").touch()
    return python


def scene_build(scratch, scene="live"):
    players = Path(os.environ.get("UNITY_GYM_REAL_PLAYER") or MONO_PLAYERS).absolute()
    if players != MONO_PLAYERS or (players / "4.0.0").exists():
        return players / "4.0.0" / f"{scene}.x86_64"
    print("The Mono players are not built, so the scene runs on the built-in player.")
    build = scratch / "live.x86_64"
    command = shlex.join([sys.executable, str(HERE / "stand_in_scene.py")])
    build.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    build.chmod(0o755)
    return build


def timed(process, steps):
    """Return a client's microseconds of CPU and of wall time for a step."""
    print(steps, file=process.stdin, flush=True)
    line = next(line for line in process.stdout if line.startswith("timed "))
    return tuple(map(float, line.split()[1:]))


def medians(rows):
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def measure(pythons, build, arguments, steps, blocks):
    """Return each client's median CPU and wall time."""
    with ExitStack() as stack:
        processes = {}
        for client, python in pythons.items():
            command = [python, HERE / "clients.py", client, build, *arguments.split()]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            processes[client] = stack.enter_context(subprocess.Popen(command, **pipes))
            timed(processes[client], 20)  # warms both sides up
        rounds = [[timed(process, steps) for process in processes.values()] for _ in range(blocks)]
    return dict(zip(pythons, map(medians, zip(*rounds, strict=True)), strict=True))


def fits(client, workload, group):
    needs = {"single": workload == "1-agent", "pillow": "cameras" in workload, "group": group > 0}
    return needs.get(client, True)


def draw(ratios, path):
    """Save a bar for each workload."""
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6.4, 2.4), layout="constrained")
    bars = axes.barh([name.replace("-", " ") for name in ratios], list(ratios.values()))
    axes.bar_label(bars, fmt="%.1f×", padding=3)
    axes.set_xlabel("CPU time of Unity's client ÷ that of UnityVectorEnv")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--clients", nargs="+", default=CLIENTS[:2], choices=CLIENTS)
    parser.add_argument("--blocks", type=int, default=9, help="in each run")
    parser.add_argument("--runs", type=int, default=3, help="each has new processes")
    parser.add_argument("--group", type=int, default=0, help="agents that end together, as a group")
    parser.add_argument("--chart", type=Path, help="where to save one; it needs matplotlib")
    parser.add_argument("--peer", type=Path, default=HERE.parent / "build" / "peer")
    options = parser.parse_args()
    pythons = {"peer": peer_python(options.peer), **dict.fromkeys(options.clients, sys.executable)}
    ratios = {}
    with tempfile.TemporaryDirectory() as scratch:
        build = scene_build(Path(scratch))
        print(
            f"{'workload':12} {'client':9} {'CPU µs':>8} {'ratio':>6} {'wall µs':>8} {'ratio':>6}"
        )
        for name in options.workloads:
            fitting = {c: p for c, p in pythons.items() if fits(c, name, options.group)}
            arguments, steps = WORKLOADS[name]
            scene = build, f"{arguments} --group {options.group}"
            runs = [measure(fitting, *scene, steps, options.blocks) for _ in range(options.runs)]
            times = {client: medians(run[client] for run in runs) for client in fitting}
            peer_cpu, peer_wall = times["peer"]
            for client, (cpu, wall) in times.items():
                figures = f"{cpu:8.0f} {peer_cpu / cpu:6.1f} {wall:8.0f} {peer_wall / wall:6.1f}"
                print(f"{name:12} {client:9} {figures}", flush=True)
            if "vector" in times:
                ratios[name] = peer_cpu / times["vector"][0]
    if options.chart:
        draw(ratios, options.chart)


if __name__ == "__main__":
    main()

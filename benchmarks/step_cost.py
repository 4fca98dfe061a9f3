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
    "1-agent": ("--agents 1 --obs 8", 500),
    "12-agents": ("--agents 12 --obs 8", 300),
    "64-crawlers": ("--agents 64 --obs 158 --continuous 20", 100),
    "512-agents": ("--agents 512 --obs 216 --branches 3,3,3", 30),
    "16-cameras": ("--agents 16 --pixels 84 --branches 5", 50),
}
MONO_PLAYERS = Path(__file__).resolve().parents[1] / "build" / "mono"
CLIENTS = ["vector", "async", "group", "single", "sb3", "parallel", "aec"]  # in clients.py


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
    return {
        client: [statistics.median(column) for column in zip(*times, strict=True)]
        for client, times in zip(pythons, zip(*rounds, strict=True), strict=True)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--clients", nargs="+", default=CLIENTS[:1], choices=CLIENTS)
    parser.add_argument("--blocks", type=int, default=7)
    parser.add_argument("--group", type=int, default=0, help="agents that end together, as a group")
    parser.add_argument("--peer", type=Path, default=HERE.parent / "build" / "peer")
    options = parser.parse_args()
    pythons = {"peer": peer_python(options.peer), **dict.fromkeys(options.clients, sys.executable)}
    with tempfile.TemporaryDirectory() as scratch:
        build = scene_build(Path(scratch))
        print(
            f"{'workload':12} {'client':9} {'CPU µs':>8} {'ratio':>6} {'wall µs':>8} {'ratio':>6}"
        )
        for name in options.workloads:
            fitting = {c: p for c, p in pythons.items() if c != "single" or name == "1-agent"}
            arguments, steps = WORKLOADS[name]
            arguments += f" --group {options.group}"
            medians = measure(fitting, build, arguments, steps, options.blocks)
            peer_cpu, peer_wall = medians["peer"]
            for client, (cpu, wall) in medians.items():
                figures = f"{cpu:8.0f} {peer_cpu / cpu:6.1f} {wall:8.0f} {peer_wall / wall:6.1f}"
                print(f"{name:12} {client:9} {figures}", flush=True)


if __name__ == "__main__":
    main()

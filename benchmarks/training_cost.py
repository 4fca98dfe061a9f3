"""One YAML through `mlagents-learn` and through `unity-gym train`: their CPU, and what they learn.

The scene is the Mono player `learn_reach`. The peer is installed, once, into an environment of its
own. Each run's figures are kept in `--results`, and a run that has them is not made again.
"""

import argparse
import ctypes
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import venv
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from step_cost import HERE, MONO_PLAYERS

CONFIG = HERE / "training_cost.yaml"
PEER, OURS = "mlagents-learn", "unity-gym"
# What its trainer imports, in releases that have wheels for Python 3.11.
PEER_NEEDS = (
    "numpy==1.23.5 protobuf<3.21 grpcio==1.51.3 onnx==1.15.0 tensorboard==2.14.1 cattrs<1.7 "
    "setuptools<80 attrs cloudpickle filelock h5py pillow pyyaml six"
)
UNITY_GYM = [sys.executable, "-m", "unity_gym"]
PR_SET_CHILD_SUBREAPER = 36


def peer_python(folder):
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        venv.create(folder, symlinks=True, with_pip=True)
        install = [python, "-m", "pip", "install", "--quiet"]
        torch = f"torch=={version('torch').partition('+')[0]}"  # the same on both sides
        subprocess.run([*install, torch, *PEER_NEEDS.split()], check=True)
        peer = ["--no-deps", "--ignore-requires-python", "mlagents==1.1.0", "mlagents-envs==1.1.0"]
        subprocess.run([*install, *peer], check=True)
        (folder / "installed").touch()
    return python


def training_command(trainer, build, peer, config=CONFIG):
    if trainer == OURS:
        return [*UNITY_GYM, "train", build, "--config", config]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    player = ["--env", build, "--no-graphics", f"--base-port={port}"]
    return [peer_python(peer), HERE / "peer_trainer.py", config, *player]


def cpu_seconds(command, log):
    """Run a command, and return the CPU time of every process that it starts."""
    # A player that outlives its parent becomes our child, so that its time counts too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    before = os.times()
    with log.open("w") as output:
        subprocess.run(command, stdout=output, stderr=output, env=one_thread, check=True)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def mean_return(build, model):
    """Return what a model earns when it samples, on a seed that no training had."""
    flags = ["--policy", model, "--sample", "--episodes", "1200", "--seed", "1000", "--json"]
    printed = subprocess.run([*UNITY_GYM, "run", build, *flags], capture_output=True, check=True)
    return json.loads(printed.stdout)["behaviors"][0]["mean_return"]


def measure(trainer, seed, build, options):
    """Return one run's CPU seconds and its model's mean return."""
    run_id = f"{trainer}-{seed}"
    folder, kept = options.results / run_id, options.results / f"{run_id}.json"
    if not kept.exists():
        shutil.rmtree(folder, ignore_errors=True)  # of a run that was cut short
        command = training_command(trainer, build, options.peer)
        command += ["--run-id", run_id, "--seed", str(seed), "--results-dir", options.results]
        kept.write_text(json.dumps({"cpu": cpu_seconds(command, kept.with_suffix(".log"))}))
    return json.loads(kept.read_text())["cpu"], mean_return(build, folder / "Reach.onnx")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainers", nargs="+", choices=[PEER, OURS], default=[PEER, OURS])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--peer", type=Path, default=HERE.parent / "build" / "peer-trainer")
    parser.add_argument("--results", type=Path, default=HERE.parent / "build" / "training-cost")
    options = parser.parse_args()
    players = Path(os.environ.get("UNITY_GYM_REAL_PLAYER") or MONO_PLAYERS).absolute()
    build = players / "4.0.0" / "learn_reach.x86_64"
    if not build.exists():
        parser.error(f"There is no {build}. Run tests/players/mono/build.sh first.")
    options.results.mkdir(parents=True, exist_ok=True)

    print(f"{'trainer':15} {'seed':>4} {'CPU s':>7} {'return':>7}")
    runs = {trainer: [] for trainer in options.trainers}
    for seed in options.seeds:
        for trainer, own in runs.items():
            own.append(measure(trainer, seed, build, options))
            print(f"{trainer:15} {seed:4} {own[-1][0]:7.1f} {own[-1][1]:7.3f}", flush=True)
    cpu = {trainer: statistics.mean(cpu for cpu, _ in own) for trainer, own in runs.items()}
    for trainer, own in runs.items():
        score = statistics.mean(score for _, score in own)
        print(f"{trainer:15} mean {cpu[trainer]:7.1f} {score:7.3f}")
    if len(runs) == 2:
        print(f"{PEER} takes {cpu[PEER] / cpu[OURS]:.1f} times the CPU.")


if __name__ == "__main__":
    main()

"""Starts `unity-gym train` or `mlagents-learn` on a build, and counts its CPU time. For Linux."""

import ctypes
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]
OURS, PEER, NO_CONFIG, THREADED = "unity-gym", "mlagents-learn", "no-config", "threaded"
UNITY_GYM = [sys.executable, "-m", "unity_gym"]
PR_SET_CHILD_SUBREAPER = 36


def absolute_path(text):
    return Path(text).absolute()


def add_trainer_arguments(parser):
    parser.add_argument(
        "--trainers",
        nargs="*",
        choices=[OURS, PEER, NO_CONFIG, THREADED],
        default=[OURS, PEER],
        help=f"{NO_CONFIG} is {OURS} with nothing of the config but its max_steps, "
        f"and {THREADED} is {OURS} with that key set",
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument(
        "--peer",
        type=absolute_path,
        default=ROOT / "build" / "unitys-trainer",
        help="the environment of Unity's trainer, which is installed if it is missing",
    )


def training_command(trainer, build, config, peer):
    if trainer == OURS:
        return [*UNITY_GYM, "train", build, "--config", config]
    if trainer == THREADED:
        return [*training_command(OURS, build, config, peer), "--set", "threaded=true"]
    if trainer == NO_CONFIG:
        (settings,) = yaml.safe_load(Path(config).read_bytes())["behaviors"].values()
        return [*UNITY_GYM, "train", build, "--steps", str(settings["max_steps"])]
    subprocess.run([ROOT / "tools" / "install_unitys_trainer.sh", peer], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    player = ["--env", build, "--no-graphics", f"--base-port={port}", "--timeout-wait=600"]
    return [peer / "bin" / "python", ROOT / "benchmarks" / "unitys_trainer.py", config, *player]


def cpu_seconds(command, log):
    """Run a command in the log's folder, and return the CPU time of all that it starts."""
    # A player that outlives its parent becomes our child, so that its time counts too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    before = os.times()
    with log.open("w") as output:
        done = subprocess.run(command, cwd=log.parent, stdout=output, stderr=output, env=one_thread)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    if done.returncode:
        raise ChildProcessError(f"The trainer exited with code {done.returncode}. See {log}.")
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )

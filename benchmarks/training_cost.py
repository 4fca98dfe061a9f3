"""One YAML through `mlagents-learn` and through `unity-gym train`: their CPU, and what they learn.

The scene is the Mono player `learn_reach`. The peer is installed, once, into an environment of its
own. Each run's figures are kept in `--results`, and a run that has them is not made again.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
from pathlib import Path

from step_cost import HERE, MONO_PLAYERS
from trainer_commands import (
    OURS,
    PEER,
    ROOT,
    UNITY_GYM,
    absolute_path,
    add_trainer_arguments,
    cpu_seconds,
    training_command,
)

CONFIG = HERE / "training_cost.yaml"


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
        command = training_command(trainer, build, CONFIG, options.peer)
        command += ["--run-id", run_id, "--seed", str(seed), "--results-dir", options.results]
        kept.write_text(json.dumps({"cpu": cpu_seconds(command, kept.with_suffix(".log"))}))
    return json.loads(kept.read_text())["cpu"], mean_return(build, folder / "Reach.onnx")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_trainer_arguments(parser)
    parser.add_argument("--results", type=absolute_path, default=ROOT / "build" / "training-cost")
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

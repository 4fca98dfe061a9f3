"""Trains on public tasks with `unity-gym train` and with `mlagents-learn`, and compares them.

Each run adds a line to `--results`. The table covers that whole file, with the last run of each
seed. To see only the table, pass `--trainers` with no name.
"""

import argparse
import itertools
import json
import shlex
import shutil
import subprocess
from pathlib import Path
from statistics import mean

from benchmarks.public_tasks.chart import draw
from benchmarks.public_tasks.table import markdown_table
from benchmarks.trainer_commands import (
    ROOT,
    absolute_path,
    add_trainer_arguments,
    cpu_seconds,
    training_command,
)

HERE = Path(__file__).resolve().parent
CONFIGS = {file.stem: file for file in sorted((HERE / "configs").glob("*.yaml"))}
KEPT = ROOT / "build" / "public-tasks"


def write_build(build, task, environment, account):
    subprocess.run([HERE / "install.sh", environment], check=True)
    player = [environment / "bin" / "python", HERE / "player.py", task, "--account", account]
    build.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, player))} "$@"\n')
    build.chmod(0o755)


def scores_by_fifth(episodes):
    """Return the mean score of the episodes that ended in each fifth of the run."""
    decisions = episodes[-1][0]
    fifths = [
        [score for ended_at, score, _ in episodes if fifth < ended_at * 5 / decisions <= fifth + 1]
        for fifth in range(5)
    ]
    return [round(mean(scores), 3) if scores else None for scores in fifths]


def measure(task, seed, trainer, options):
    """Train once, and return the task's own account of the run."""
    folder = options.runs / f"{task}-{seed}-{trainer}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    build, account = folder / f"{task}.x86_64", folder / "episodes.jsonl"
    write_build(build, task, options.player_env, account)
    command = training_command(trainer, build, CONFIGS[task], options.peer)
    try:
        cpu = cpu_seconds([*command, "--run-id", "run", "--seed", str(seed)], folder / "output.log")
    except ChildProcessError as error:
        return {"error": str(error)}
    episodes = read_lines(account)
    decisions, _, player_cpu = episodes[-1]
    return {
        "decisions": decisions,
        "scores": scores_by_fifth(episodes),
        "trainer_cpu": round(cpu - player_cpu, 1),
        "player_cpu": round(player_cpu, 1),
    }


def read_lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks.public_tasks", description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=CONFIGS, default=list(CONFIGS))
    add_trainer_arguments(parser)
    for flag, default, meaning in (
        ("--results", "results.jsonl", "the file of results"),
        ("--runs", "runs", "the folder for each run's build, output and models"),
        ("--player-env", "venv", "the tasks' environment, which is installed if it is missing"),
    ):
        parser.add_argument(flag, type=absolute_path, default=KEPT / default, help=meaning)
    parser.add_argument("--chart", type=Path, help="where to save one; it needs matplotlib")
    return parser.parse_args()


def main():
    options = parse_arguments()
    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    for task, seed, trainer in itertools.product(options.tasks, options.seeds, options.trainers):
        run = {"task": task, "seed": seed, "trainer": trainer}
        line = json.dumps(run | measure(task, seed, trainer, options))
        print(line, flush=True)
        with options.results.open("a") as results:
            print(line, file=results)
    print(markdown_table(read_lines(options.results)))
    if options.chart:
        draw(read_lines(options.results), options.chart)


if __name__ == "__main__":
    main()

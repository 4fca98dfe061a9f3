"""The results as a picture: for each task, every run's score against its trainer's CPU time."""

import math

from benchmarks.public_tasks.table import latest_by_seed
from benchmarks.trainer_commands import OURS, PEER

COLUMNS = 3
STYLES = {OURS: {"color": "tab:blue"}, PEER: {"color": "tab:orange", "linestyle": "--"}}


def draw(results, path):
    from matplotlib import pyplot

    runs = latest_by_seed(result for result in results if "error" not in result)
    tasks = sorted({task for task, _ in runs})
    rows = math.ceil(len(tasks) / COLUMNS)
    figure = pyplot.figure(figsize=(7.2, 1.9 * rows + 0.6), layout="constrained")
    lines = {}
    for place, task in enumerate(tasks, 1):
        axes = figure.add_subplot(rows, COLUMNS, place, title=task)
        for trainer, style in STYLES.items():
            for run in runs.get((task, trainer), []):
                # Only a run's whole CPU time is known, so each fifth gets a fifth of it.
                seconds = [run["trainer_cpu"] * fifth / 5 for fifth in range(1, 6)]
                (lines[trainer],) = axes.plot(seconds, run["scores"], marker=".", **style)
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Seconds of the trainer's CPU time")
    figure.supylabel("Score")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)

"""The results as a Markdown table, with a row for each task."""

from collections import defaultdict
from statistics import mean, median

from benchmarks.trainer_commands import NO_CONFIG, OURS, PEER, THREADED

HEADINGS = [
    "Task",
    f"Score, `{PEER}`",
    f"Score, `{OURS}`",
    "CPU s, Unity's",
    "CPU s, ours",
    "Ratio",
    "Score, `threaded`",
    "Score, no config",
]


def latest_by_seed(results):
    """Return the last result of each seed, by task and trainer."""
    runs = defaultdict(dict)
    for result in results:
        runs[result["task"], result["trainer"]][result["seed"]] = result
    return {key: [seeds[seed] for seed in sorted(seeds)] for key, seeds in runs.items()}


def number(value):
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def score_cell(runs):
    """Return the mean, and then each seed's score if there are several."""
    if any("error" in run for run in runs):
        return "Failed"
    scores = [run["scores"][-1] for run in runs]
    if len(scores) < 2:
        return "".join(map(number, scores))
    return f"{number(mean(scores))} ({', '.join(map(number, scores))})"


def median_cpu(runs):
    seconds = [run["trainer_cpu"] for run in runs if "error" not in run]
    return median(seconds) if seconds else None


def markdown_table(results):
    runs = latest_by_seed(results)
    rows = [HEADINGS, ["---"] * len(HEADINGS)]
    for task in sorted({task for task, _ in runs}):
        sides = [runs.get((task, trainer), []) for trainer in (PEER, OURS)]
        unitys, ours = map(median_cpu, sides)
        cpu = [f"{seconds:.0f}" if seconds else "" for seconds in (unitys, ours)]
        ratio = f"{unitys / ours:.1f}" if unitys and ours else ""
        others = [score_cell(runs.get((task, each), [])) for each in (THREADED, NO_CONFIG)]
        rows.append([f"`{task}`", *map(score_cell, sides), *cpu, ratio, *others])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)

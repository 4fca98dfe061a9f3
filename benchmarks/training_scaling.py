"""How a run's time, memory and bytes written grow when one size of the job is ten times as large.

The steps grow with the agents, the behaviors and the buffer, and so does the job. With the length
of the episodes they stay the same. It needs Linux.
"""

import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

import unity_gym
from tests.scripted import Script, asks, ends, floats
from unity_gym._connection.session import PlayerSource

SMALL = {"agents": 16, "behaviors": 1, "buffer": 512, "length": 20}
SEES = [floats(np.linspace(-1, 1, 64))]


def train(trainer, agents, behaviors, buffer, length, steps):
    """Train on a player in memory, whose CPU time is counted too."""

    def ticks():
        members = [
            (n, {"key": f"B{n % behaviors}?team=0", "group": n // 4 + 1})
            for n in range(agents * behaviors)
        ]
        for tick in itertools.count():
            finished = [ends(n, SEES, 1, **own) for n, own in members if tick and not tick % length]
            yield [*finished, *(asks(n, SEES, **own) for n, own in members)]

    numbers = {"buffer_size": buffer, "batch_size": 128}
    numbers |= {"steps_per_update": 64} if trainer == "sac" else {}
    settings = {"trainer_type": trainer, "hyperparameters": numbers, "time_horizon": length}
    settings |= {"checkpoint_interval": steps // 4, "summary_freq": steps // 4}
    script = Script(ticks)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(PlayerSource, "open", lambda *a, **k: script.open(*a, **k)),
    ):
        unity_gym.train("scene", {"default_settings": settings}, steps=steps, results_dir=folder)


def measure(trainer, size):
    """Return the CPU seconds, peak memory and bytes written, beyond those of start-up."""

    def totals():
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return np.array([time.process_time(), peak, psutil.Process().io_counters().write_chars])

    train(trainer, 4, 1, 128, 5, 256)
    before, sizes = totals(), {name: n * (10 if name == size else 1) for name, n in SMALL.items()}
    train(trainer, **sizes, steps=4096 * (10 if size in ("agents", "buffer") else 1))
    return (totals() - before).tolist()


def main():
    print("| Ten times the | CPU | Peak memory, in MB | Bytes written |\n|---|---|---|---|")
    for trainer in ("ppo", "poca", "sac"):
        small, *large = (
            json.loads(
                subprocess.run(
                    [sys.executable, __file__, trainer, size], capture_output=True, check=True
                ).stdout
            )
            for size in ("nothing", *SMALL)
        )
        for size, (cpu, peak, written) in zip(SMALL, large, strict=True):
            memory = f"{small[1] / 1e6:.0f} to {peak / 1e6:.0f}"
            cells = (
                f"{size}, `{trainer}`",
                f"{cpu / small[0]:.1f}x",
                memory,
                f"{written / small[2]:.1f}x",
            )
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:]))) if sys.argv[1:] else main()

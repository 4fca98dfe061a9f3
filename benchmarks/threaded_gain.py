"""What `threaded` gains by the clock, with players that take about as long as the update."""

import argparse
import tempfile
import time

from step_cost import MONO_PLAYERS

import unity_gym

BUILD = MONO_PLAYERS / "4.0.0" / "live.x86_64"
AGENTS, TICKS, ROLLOUTS = 32, 64, 8
OPTIONS = {"args": ["--agents", AGENTS, "--period", 1, "--stall", 60], "graphics": False}


def seconds_a_rollout(threaded, epochs):
    """The first and the last rollout are left out: nothing overlaps with them."""
    size, times = AGENTS * TICKS, []
    settings = {"threaded": threaded, "summary_freq": size, "time_horizon": 8}
    settings["hyperparameters"] = {"buffer_size": size, "batch_size": 512, "num_epoch": epochs}
    settings["network_settings"] = {"hidden_units": 512, "num_layers": 3}
    with tempfile.TemporaryDirectory() as folder:
        unity_gym.train(
            *(BUILD, {"default_settings": settings}),
            steps=(ROLLOUTS + 3) * size,
            results_dir=folder,
            seed=0,
            callback=lambda summary: times.append(time.perf_counter()),
            **OPTIONS,
        )
    return (times[-2] - times[1]) / ROLLOUTS


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    one, three = (seconds_a_rollout(False, epochs) for epochs in (1, 3))
    epoch = (three - one) / 2
    epochs = max(1, round((one - epoch) / epoch))
    plain, threaded = (seconds_a_rollout(each, epochs) for each in (False, True))
    print(
        f"Play takes {one - epoch:.2f} s, and an update of {epochs} epochs {epochs * epoch:.2f} s."
    )
    print(f"A rollout: {plain:.2f} s, and {threaded:.2f} s threaded: {plain / threaded:.2f} times.")


if __name__ == "__main__":
    main()

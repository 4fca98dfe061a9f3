"""Config files and runs of `unity-gym train`, in the working directory."""

import itertools
import json
import struct
import subprocess
import sys
import time
from pathlib import Path

import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.cli.commands import reported
from tests.scripted import asks, ends
from unity_gym.side_channels import StatsSideChannel

RUN = Path("results/scene")
RETURN = "Environment/Cumulative Reward"
SMALL = {"hyperparameters": {"buffer_size": 64, "batch_size": 32}, "summary_freq": 64}
SMALL |= {"network_settings": {"hidden_units": 8}}


def config_file(**sections):
    Path("config.yaml").write_text(yaml.safe_dump(sections))
    return "config.yaml"


def episodes(key="Agent?team=0", sees=0.0):
    """Ticks of one agent whose episodes have two steps, and a return of 3."""
    first = asks(0, sees, key=key)
    later = [asks(0, sees, 1, key=key)], [ends(0, sees, 2, key=key), first]
    return lambda: (tick for tick in itertools.chain([[first]], itertools.cycle(later)))


def small(*words, **settings):
    return "scene", "--config", config_file(default_settings=SMALL | settings), *words


def files(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def state(path=RUN / "trainer.ckpt", behavior="Agent"):
    return torch.load(path)["behaviors"][behavior]


def weights(path=RUN / "trainer.ckpt", behavior="Agent"):
    return state(path, behavior)["weights"]["actor.head.linear.weight"].tolist()


def statistic(key, value, histogram=False):
    """Return a side-channel message, as Unity's `StatsRecorder` sends it."""
    name = key.encode()
    payload = struct.pack(f"<i{len(name)}sfi", len(name), name, value, 3 * histogram)
    return StatsSideChannel().channel_id, payload


def train(*words, code=0):
    """Return the command's JSON."""
    exit_code, report = reported("train", *words)
    assert exit_code == code, report
    return report


def refusal(*words):
    return train(*words, code=2)["error"]["message"]


def scalars(folder):
    """Return each tag's values, by step, as TensorBoard shows them."""
    events = EventAccumulator(str(folder), {"scalars": 0}).Reload()
    return {tag: {e.step: e.value for e in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def status_of(folder):
    return json.loads((Path(folder) / "unity_gym_run.json").read_text())["behaviors"]


def started(folder, steps, *words):
    """Return a process of the command, once it has a checkpoint of at least so many steps."""
    command = [sys.executable, "-m", "unity_gym", "train", "--json", *map(str, words)]
    with Path("stderr.txt").open("w") as errors:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
    while not (
        Path(folder, "trainer.ckpt").exists()
        and any(own["steps"] >= steps for own in status_of(folder).values())
    ):
        assert process.poll() is None, Path("stderr.txt").read_text()
        time.sleep(0.02)
    return process

"""Config files and runs of `unity-gym train`, in the working directory."""

import json
import subprocess
import sys
import time
from pathlib import Path

import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.cli.commands import reported

SMALL = {"hyperparameters": {"buffer_size": 64, "batch_size": 32}, "summary_freq": 64}


def config_file(**sections):
    Path("config.yaml").write_text(yaml.safe_dump(sections))
    return "config.yaml"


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

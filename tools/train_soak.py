"""Kills `unity-gym train` at random moments, on a game that misbehaves. Exits with 1 on a loss.

    python tools/train_soak.py [--kills 100] [--trainers ppo poca sac]

Each resume must work, none of the user's files may be touched, and the model must end within a
tenth of one that was trained in peace. It needs POSIX, and signals only its own commands.
"""

import argparse
import json
import random
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

import unity_gym

GAME = Path(__file__).with_name("faulty_game.py")
STEPS, SIGNALS = 20_000, [signal.SIGKILL] * 3 + [signal.SIGTERM, signal.SIGINT]
USERS_FILES = ("notes.txt", "Guesser/notes.txt", "Guesser/Guesser-1.onnx")


def config_for(trainer):
    """Return settings with frequent checkpoints, so that many kills come during a save."""
    numbers = {"batch_size": 128, "learning_rate": 0.003}
    numbers |= (
        {"steps_per_update": 16, "init_entcoef": 0.05} if trainer == "sac" else {"buffer_size": 256}
    )
    settings = {"trainer_type": trainer, "hyperparameters": numbers, "checkpoint_interval": 150}
    settings |= {"network_settings": {"normalize": True, "hidden_units": 32}, "summary_freq": 200}
    return {
        "default_settings": settings,
        "behaviors": {"Guesser": {"max_steps": STEPS}, "Visitor": {"max_steps": STEPS // 40}},
        "env_settings": {"max_lifetime_restarts": -1},
    }


def steps_in(run):
    """Return the steps of the run's latest checkpoint."""
    status = run / "unity_gym_run.json"
    behaviors = json.loads(status.read_bytes())["behaviors"] if status.exists() else {}
    return behaviors.get("Guesser", {}).get("steps", 0)


def soak(trainer, kills, folder):
    """Return the two models' scores, and how many kills found the command running."""
    build, config, run = folder / "game.x86_64", folder / "config.yaml", folder / "soak"
    build.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(GAME)])} "$@"\n')
    build.chmod(0o755)
    config.write_text(yaml.safe_dump(config_for(trainer)))
    command = [sys.executable, "-m", "unity_gym", "train", build, config, "--results-dir", folder]
    killed = 0
    for start in range(kills + 1):
        resume, before = ["--resume"] * run.exists(), steps_in(run)
        with (folder / "output.txt").open("w+") as output:
            words = [*command, "--run-id", "soak", *resume, "--", "--faults"]
            process = subprocess.Popen(words, stdout=output, stderr=output)
            if start < kills:
                goal = (
                    before + 1 + random.randrange(max(1, (STEPS - before) // (kills - start) - 300))
                )
                while steps_in(run) < goal and process.poll() is None:
                    time.sleep(0.01)
                time.sleep(random.uniform(0, 0.15))
                killed += process.poll() is None
                process.send_signal(number := random.choice(SIGNALS))
            if process.wait() not in ((0, -number, 128 + number) if start < kills else (0,)):
                output.seek(0)
                sys.exit(f"A start of {trainer} failed:\n{output.read()}")
        for name in USERS_FILES if not start else ():
            (run / name).write_text("mine")
        if steps_in(run) < before or any((run / x).read_text() != "mine" for x in USERS_FILES):
            sys.exit(f"A start of {trainer} lost steps, or changed a file of the user's.")
    subprocess.run([*command, "--run-id", "peace"], check=True, capture_output=True)
    scores = {}
    for name in ("soak", "peace"):
        models = {x: unity_gym.Run(folder / name).model(x) for x in ("Guesser", "Visitor")}
        scores[name] = unity_gym.evaluate(build, models, episodes=800)["Guesser?team=0"].mean
    return scores | {"kills": killed}


def main():
    """Print each trainer's figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="over all trainers")
    parser.add_argument("--trainers", nargs="+", default=["ppo", "poca", "sac"])
    options, report = parser.parse_args(), {}
    for trainer in options.trainers:
        with tempfile.TemporaryDirectory() as folder:
            report[trainer] = soak(
                trainer, -(-options.kills // len(options.trainers)), Path(folder)
            )
    print(json.dumps(report))
    sys.exit(any(own["soak"] < 0.9 * own["peace"] for own in report.values()))


if __name__ == "__main__":
    main()

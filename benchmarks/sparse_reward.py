"""Plain PPO, curiosity, GAIL and cloning on a sparse reward, by `unity-gym` and `mlagents-learn`.

The scene is the Mono player `learn_doors`, and both trainers get the same YAML and the same 20
demonstrated episodes. A run that has its figures in `--results` is not made again.
"""

import argparse
import json
import os
import shutil
from pathlib import Path

import yaml
from step_cost import HERE, MONO_PLAYERS
from trainer_commands import PEER, add_trainer_arguments, cpu_seconds, training_command
from training_cost import mean_return

from unity_gym import UnityEnv, demos

SETTINGS = yaml.safe_load((HERE / "sparse_reward.yaml").read_text())
WAY_ON = (2, 0, 3, 1, 1, 3, 0, 2, 3, 0, 1, 2)


def record(trainer):
    """Write the demonstration, from the built-in scene that has the same rules."""
    with demos.Recorder(UnityEnv("builtin:doors"), "doors.demo") as env:
        for _ in range(20):
            room, _ = env.reset()
            for _ in WAY_ON:
                room, *_ = env.step(WAY_ON[room.argmax()])
        demo = env.demo
    # Unity's trainer expects an action one record earlier than Unity's recorder puts it.
    demos.write("doors.demo", demo, alignment="trainer" if trainer == PEER else "recorder")


def measure(trainer, method, seed, build, peer):
    """Return one run's CPU seconds and its model's share of successful episodes."""
    folder = Path(f"{trainer}-{method}-{seed}").absolute()
    if not (kept := folder / "figures.json").exists():
        shutil.rmtree(folder, ignore_errors=True)  # of a run that was cut short
        folder.mkdir()
        os.chdir(folder)
        if method in ("gail", "cloning"):
            record(trainer)
        settings = SETTINGS["shared"] | SETTINGS["methods"][method]
        Path("config.yaml").write_text(yaml.safe_dump({"behaviors": {"Doors": settings}}))
        command = training_command(trainer, build, "config.yaml", peer)
        cpu = cpu_seconds([*command, "--run-id", "run", "--seed", str(seed)], Path("output.log"))
        kept.write_text(json.dumps([cpu, mean_return(build, "results/run/Doors.onnx")]))
        os.chdir(folder.parent)
    return json.loads(kept.read_text())


def main():
    parser, methods = argparse.ArgumentParser(description=__doc__), list(SETTINGS["methods"])
    add_trainer_arguments(parser)
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--results", type=Path, default=HERE.parent / "build" / "sparse-reward")
    options = parser.parse_args()
    players = Path(os.environ.get("UNITY_GYM_REAL_PLAYER") or MONO_PLAYERS).absolute()
    build = players / "4.0.0" / "learn_doors.x86_64"
    if not build.exists():
        parser.error(f"There is no {build}. Run tests/players/mono/build.sh first.")
    options.results.mkdir(parents=True, exist_ok=True)
    os.chdir(options.results)

    print(f"{'trainer':15} {'method':10} {'seed':>4} {'CPU s':>7} {'success':>7}")
    for trainer in options.trainers:
        for method in options.methods:
            for seed in options.seeds:
                cpu, success = measure(trainer, method, seed, build, options.peer)
                print(f"{trainer:15} {method:10} {seed:4} {cpu:7.1f} {success:7.3f}", flush=True)


if __name__ == "__main__":
    main()

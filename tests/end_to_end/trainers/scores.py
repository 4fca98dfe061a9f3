"""What a model scores under `unity-gym run`."""

import json
import subprocess
import sys


def mean_return_of(model, build):
    command = ["run", build, "--policy", model, "--episodes", "12", "--seed", "1", "--json"]
    done = subprocess.run([sys.executable, "-m", "unity_gym", *command], capture_output=True)
    assert done.returncode == 0, done.stderr
    (behavior,) = json.loads(done.stdout)["behaviors"]
    print(f"unity-gym run: {behavior['mean_return']}")
    return behavior["mean_return"]

"""What a type checker makes of a user's program."""

import subprocess
import sys

import pytest

MISSPELT = """
import unity_gym
unity_gym.UnityEnv("game", time_scale=2, behavior="A")
unity_gym.UnityAsyncEnv("game", 2, timescale=2)
unity_gym.parallel_env("game", max_cycles="many")
unity_gym.Simulation("game", behavior="A")
unity_gym.UnityVectorEnvv("game")
"""


@pytest.mark.slow
def test_mypy_catches_a_misspelt_option(tmp_path):
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--config-file=", f"--cache-dir={tmp_path}"]
    done = subprocess.run(
        [*command, "--follow-imports=silent", "-c", MISSPELT], capture_output=True, text=True
    )
    errors = [line for line in done.stdout.splitlines() if ": error:" in line]
    assert [line.split(":")[1] for line in errors] == ["4", "5", "6", "7"], done.stdout
    assert 'did you mean "time_scale"' in errors[0]

"""The short forms of tools/soak.py."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SOAK = Path(__file__).parents[2] / "tools" / "soak.py"

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("env", ["vector", "async"])]


def soak(*arguments):
    run = subprocess.run([sys.executable, SOAK, *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return json.loads(run.stdout)


def test_kills_and_freezes_of_unitys_runtime(real_player, env):
    build = real_player("staggered_agents")
    report = soak("faults", build, f"--env={env}", "--steps=8000", "--faults=4", "--timeout=8")
    assert report["restarts"] == {"SIGKILL": 2, "SIGSTOP": 2}
    assert report["agent steps"] >= 8000


def test_opening_and_closing_leaks_nothing(env):
    report = soak("cycles", "builtin:balance", f"--env={env}", "--cycles=5")
    assert report["processes seen"] >= 5
    assert len(report["descriptors"]) == 5

"""The short form of tools/train_soak.py."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SOAK = Path(__file__).parents[2] / "tools" / "train_soak.py"


@pytest.mark.slow
def test_a_run_that_is_killed_on_a_faulty_game_ends_as_well_as_one_in_peace():
    trainer = "sac"  # whose state is the largest
    words = [sys.executable, SOAK, "--kills", "2", "--trainers", trainer]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    own = json.loads(done.stdout)[trainer]
    assert own["kills"] == 2
    assert own["peace"] > 0.75  # at random, a third

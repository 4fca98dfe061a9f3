"""The command line where the terminal, or the pipe, is not UTF-8."""

import os
import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(("encoding", "shape"), [("cp1251", "40x40x3"), ("cp1252", "40×40×3")])
def test_inspect_prints_its_table_and_a_line_that_runs(encoding, shape):
    words = "inspect", "builtin:gridworld", "--ticks", "5", "--", "猫"
    done = subprocess.run(
        [sys.executable, "-m", "unity_gym", *words],
        capture_output=True,
        encoding=encoding,
        env={**os.environ, "PYTHONIOENCODING": encoding},
    )
    assert done.returncode == 0, done.stderr
    assert shape in done.stdout
    assert r"args=['\u732b']" in done.stdout

"""The commands of the compatibility page, and a way to run them that finds players left behind."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
REACH_HALFWAY = (-0.57 + 1.89) / 2  # between random and best play, from the Mono players' README


def block(section, language):
    page = (ROOT / "docs" / "guides" / "compatibility.md").read_text(encoding="utf-8")
    text = page.partition(f"\n## {section}\n")[2]
    return re.search(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)[1]


def run(command, folder, build):
    """Run a `python ...` command to its end, and return what it printed."""
    mark = uuid.uuid4().hex
    variables = {"UNITY_GYM_BUILD": str(build), "TEST_MARK": mark, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, *shlex.split(command)[1:]],
        cwd=folder,
        env={**os.environ, **variables, "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    marked = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("TEST_MARK") == mark:
                marked.append(process)
    assert psutil.wait_procs(marked, timeout=20)[1] == []
    return done.stdout

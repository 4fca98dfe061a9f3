"""What only Windows can refuse of a job object. Other systems do not collect this file."""

import subprocess
import sys

import pytest

from unity_gym._connection.process.windows_job import CREATION_FLAGS, Job


def start(code):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen([sys.executable, "-c", code], creationflags=CREATION_FLAGS, **streams)


def test_a_child_runs_only_once_it_is_adopted():
    job, child = Job(), start("raise SystemExit(7)")
    with pytest.raises(subprocess.TimeoutExpired):
        child.wait(1)
    job.adopt(child)
    assert child.wait(60) == 7
    job.close()


def test_an_adopted_child_is_ended_by_the_job_alone(monkeypatch):
    job, child = Job(), start("import time; time.sleep(600)")
    monkeypatch.setattr(child, "kill", lambda: pytest.fail("Windows may refuse this"))
    job.adopt(child)
    job.end(child)
    assert child.wait(60) == 1
    job.close()


def test_a_refusal_has_windows_own_error_and_the_child_still_ends():
    job, child = Job(), start("import time; time.sleep(600)")
    job.close()
    with pytest.raises(OSError, match="AssignProcessToJobObject failed") as caught:
        job.adopt(child)
    assert caught.value.winerror == 6  # ERROR_INVALID_HANDLE
    job.end(child)
    assert child.wait(60) == 1

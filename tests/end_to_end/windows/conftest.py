"""These tests use real processes on any system. `.ci/wine-check` runs them under Wine."""

import sys

import psutil
import pytest

from tests.connection.process.conftest import temp_folder
from tests.connection.process.fakes import is_running

__all__ = ["temp_folder"]

collect_ignore = [] if sys.platform == "win32" else ["test_job.py"]


@pytest.fixture
def new_processes():
    """A function that returns the running processes that this test has started."""
    before, seen = set(psutil.Process().children(recursive=True)), set()

    def running():
        # An orphan is no longer a descendant, so each one is remembered.
        seen.update(set(psutil.Process().children(recursive=True)) - before)
        return {process for process in seen if is_running(process)}

    return running

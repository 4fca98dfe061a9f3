import gc

import psutil
import pytest

from tests.connection.process.conftest import no_display, temp_folder

__all__ = ["no_display", "temp_folder"]

pytest.register_assert_rewrite("tests.runner.counting")


@pytest.fixture
def children():
    """A function that returns the processes that this test has started, and not yet reaped."""
    gc.collect()
    earlier = set(psutil.Process().children(recursive=True))
    return lambda: set(psutil.Process().children(recursive=True)) - earlier


@pytest.fixture
def players(children):
    """A function that returns those of `children` that are players, oldest first."""
    return lambda: sorted(
        (child for child in children() if "--mlagents-port" in child.cmdline()),
        key=lambda child: (child.create_time(), child.pid),
    )

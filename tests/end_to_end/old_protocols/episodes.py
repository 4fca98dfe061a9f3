"""The test player's scenes, opened by any of our classes."""

from contextlib import contextmanager

import psutil
import pytest

from tests.players.old import CURRENT, GENERATIONS, in_thread, journal

ALL = [*GENERATIONS.values(), CURRENT]


def generations(first=1, last=CURRENT.number):
    """Run a test on each generation in a range. 15 is 0.15.0, and 17 is the current one."""
    chosen = [generation for generation in ALL if first <= generation.number <= last]
    return pytest.mark.parametrize("generation", chosen, ids=lambda g: g.version)


@contextmanager
def opened(kind, generation, scene, notes=None, **options):
    """Yield `kind` on a player in a thread. Afterwards `notes` has that player's journal."""
    with (
        in_thread(generation.version, scene) as (port, noted),
        kind(None, port=port, timeout=20, **options) as env,
    ):
        yield env
    assert noted[-1]["event"] == "quit"
    if notes is not None:
        notes += noted


def survivors(build):
    """Return the ids of this build's players that still exist, zombies included."""
    started = [note["pid"] for note in journal(build) if note["event"] == "start"]
    assert started
    return list(filter(psutil.pid_exists, started))

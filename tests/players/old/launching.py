"""Ways to start the player: as a build, or in a thread."""

import json
import shlex
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import SkipTest

from tests.players.old.generations import CURRENT, GENERATIONS
from tests.players.old.player import play, play_current

ROOT = Path(__file__).parents[3]


def executable(folder, version, scene, **options):
    """Write a build and return its path. The options are `areas=N` and `fault="kind:point"`."""
    if sys.platform == "win32":
        raise SkipTest("the player is a shell script")  # not pytest's, which players would import
    build = Path(folder).absolute() / f"{scene}-{version.replace('.', '_')}.x86_64"
    command = [sys.executable, "-m", "tests.players.old", version, scene]
    for name, value in {"journal": build.with_suffix(".jsonl"), **options}.items():
        command += [f"--{name}", str(value)]
    path = shlex.quote(str(ROOT))
    build.write_text(f'#!/bin/sh\nexport PYTHONPATH={path}\nexec {shlex.join(command)} "$@"\n')
    build.chmod(0o755)
    return build


def journal(build):
    """Return what the players of this build have noted, oldest first."""
    return list(map(json.loads, build.with_suffix(".jsonl").read_text().splitlines()))


@contextmanager
def in_thread(version, scene, **options):
    """Yield a free port, which a player dials until it is answered, and that player's journal.

    Leaving the block waits for the player, and raises what it raised. `CURRENT` works here too.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    notes, over = [], threading.Event()

    def note(event, **facts):
        notes.append({"event": event, **facts})

    def dial():
        while not over.wait(0.005):
            try:
                if version == CURRENT.version:
                    return play_current(scene, port, note)
                return play(GENERATIONS[version], scene, port, note, **options)
            except ConnectionRefusedError:
                continue
        return None

    with ThreadPoolExecutor(1) as pool:
        player = pool.submit(dial)
        try:
            yield port, notes
        finally:
            over.set()
            player.result()

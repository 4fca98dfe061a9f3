"""A program that owns a player: `owner.py SCENARIO BUILD`.

It prints a line once the scenario is set up, and exits without `close()` when its input ends.
"""

import gc
import multiprocessing
import os
import signal
import sys
from pathlib import Path

# The package's own __init__ would spend most of each test importing NumPy and Gymnasium.
package = sys.modules["unity_gym"] = type(sys)("unity_gym")
package.__path__ = [str(Path(__file__).parents[3] / "unity_gym")]

from unity_gym._connection.process import Player, Stage  # noqa: E402


def start(**options):
    player = Player(sys.argv[2], port=1234, seed=7, **options)
    while not player.logs.tail():
        os.sched_yield()
    return player


def hold(player, note=""):
    print(player.pid, note, flush=True)
    sys.stdin.read()


def plain():
    global player
    player = start()
    hold(player)


def with_graphics():
    hold(start(graphics=True))


def after_an_error():
    player = start()
    player.timeout_error(Stage.RUNNING, 1)
    hold(player, player.logs.path)


def catching_interrupts():
    player = start()
    signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\n"))
    hold(player)


def with_a_living_fork():
    player = start()
    if fork := os.fork():
        hold(player, fork)
    else:
        sys.stdin.read()


def after_forks_have_left():
    players = [start()]
    for leave in (players[0].close, players.clear, lambda: None):
        if not os.fork():
            leave()
            gc.collect()
            sys.exit()
        assert os.wait()[1] == 0
    hold(players[0], players[0].logs.path)


def in_a_daemonic_worker():
    worker = multiprocessing.get_context("fork").Process(target=_work, daemon=True)
    worker.start()
    sys.stdin.read()


def _work():
    player = start()
    print(player.pid, flush=True)
    signal.pause()


globals()[sys.argv[1]]()

"""Long runs that must leave nothing wrong and nothing behind. Exits with 1 if they do.

    python tools/soak.py faults PLAYERS/4.0.0/staggered_agents.x86_64 [--env async]
    python tools/soak.py cycles BUILD [--env async]

`faults` steps several players while it kills and freezes them, and checks every transition against
that scene's rules. PLAYERS is the ML-Agents runtime under Mono, as CONTRIBUTING.md describes.
`cycles` opens and closes any build. Both need POSIX, and signal only their own players.
"""

import argparse
import json
import os
import random
import re
import signal
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from gymnasium.vector.utils import batch_space

from unity_gym import UnityAsyncEnv, UnityVectorEnv

US = psutil.Process()
MAX_GROWTH_MIB = 5
# The scene's agents see [number, episode, actions so far, their sum, tick], and hold each decision
# for a period. The last one runs into the step limit, and the others win a bonus of 1.
PERIOD, LENGTHS, LIMITED, FIRST_TICK = 5, (7, 11, 15, 18), 3, 1


def is_right(before, action, reward, terminated, truncated, restarted, final, after, first_episode):
    """Whether one row's transition is what the scene makes of that action."""
    number, episode, done, total, tick = before.tolist()
    length, ended = LENGTHS[int(number)], terminated or truncated
    # Unity does not count the action after a RESET, which is what ends the census.
    length += number == LIMITED and episode == first_episode == 1
    if restarted and after[[0, 1, 3]].tolist() != [number, first_episode, 0]:
        return False  # not a new player's first observation
    if restarted and np.array_equal(final, before):
        return truncated and not terminated and reward == 0
    count = min(PERIOD, length - done)
    ends = done + count == length
    wins = ends and number != LIMITED
    reached = [number, episode, done + count, total + count * action[0]]
    following = [number, episode + ends, tick + PERIOD]
    return (
        (terminated, truncated) == (wins, ends and not wins)
        and reward == count * (number + 1) / 16 + wins
        and (final if ended else after)[:4].tolist() == reached
        and (ended if restarted else after[[0, 1, 4]].tolist() == following)
    )


class Saboteur:
    """Strikes this process's players, from a thread, so at any point of a step or a relaunch."""

    def __init__(self, seed):
        self.progress = 0.0  # the share of the run that is done
        self.sent = Counter()
        self._random = random.Random(seed)
        self._struck = set()

    def run(self, faults):
        """Send that many signals, at random points of the run."""
        for due in sorted(self._random.uniform(0.05, 0.95) for _ in range(faults)):
            # One in five does not wait its turn, and may find the last one's relaunch under way.
            if self.sent and self._random.random() < 0.2:
                time.sleep(self._random.random())
            else:
                while self.progress < due:
                    time.sleep(self._random.uniform(0, 0.01))
            name = ("SIGKILL", "SIGSTOP")[self.sent.total() % 2]
            while self.progress < np.inf and not self._strike(name):
                time.sleep(0.01)

    def _strike(self, name):
        with suppress(psutil.NoSuchProcess):
            unhurt = [child for child in US.children() if child not in self._struck]
            if players := [child for child in unhurt if "--mlagents-port" in child.cmdline()]:
                victim = self._random.choice(players)
                victim.send_signal(signal.Signals[name])
                self._struck.add(victim)
                self.sent[name] += 1
                return True
        return False


class Progress(NamedTuple):
    """What one `step` or `recv` has shown."""

    transitions: int
    wrong: int
    restarts: int
    players: Collection[int]  # those that it has heard from


def play_vector(env, rng):
    """Step a `UnityVectorEnv` for ever, and check each transition."""
    before, _ = env.reset()
    while True:
        actions = rng.integers(-8, 9, env.action_space.shape) / 8  # sums stay exact
        after, *outcome, info = env.step(actions)
        finals, restarted = info.get("final_obs", [None] * len(after)), info["restarted"]
        rows = zip(before, actions, *outcome, restarted, finals, after, strict=True)
        wrong = sum(not is_right(*row, first_episode=1) for row in rows)  # after the census
        restarts, before = int(restarted.sum()) // len(LENGTHS), after
        yield Progress(len(after), wrong, restarts, range(len(after) // len(LENGTHS)))


def play_async(env, rng):
    """The same for a `UnityAsyncEnv`. An episode end is checked with its slot's next decision."""
    env.async_reset()
    acted, ends = {}, {}  # by slot
    while True:
        (batch,) = env.recv().values()
        ended, transitions, wrong = batch.ended, 0, 0
        for row, slot in enumerate(ended.slots):
            wrong += slot in ends or slot not in acted
            outcome = ended.rewards[row], ended.terminated[row], ended.truncated[row]
            ends[slot] = outcome, ended.restarted[row], ended.observations[row]
        replaced = set(ended.players[ended.restarted])
        # A player that is lost when all its episodes have ended has no end to flag.
        lost = {p for p in batch.players if ends.keys() >= set(batch.slots[batch.players == p])}
        replaced |= lost & set(batch.players[batch.observations[:, 4] == FIRST_TICK])
        actions = rng.integers(-8, 9, (len(batch), 1)) / 8
        for row, (slot, after) in enumerate(zip(batch.slots, batch.observations, strict=True)):
            starts, restarted = slot in ends or slot not in acted, batch.players[row] in replaced
            wrong += batch.episode_starts[row] != starts or (starts and batch.rewards[row] != 0)
            outcome, cut, final = ends.pop(slot, ((batch.rewards[row], False, False), False, None))
            if slot in acted:
                transitions += 1
                wrong += cut != np.array_equal(final, acted[slot][0]) or not is_right(
                    *acted[slot], *outcome, restarted, final, after, first_episode=0
                )
            acted[slot] = after, actions[row]
        yield Progress(transitions, int(wrong), len(replaced), {*batch.players, *ended.players})
        env.send({"Runner": actions})


ENVS = {
    "vector": (UnityVectorEnv, play_vector),
    "async": (partial(UnityAsyncEnv, min_players=1), play_async),
}


def faults(options, folder):
    """Return the figures of a run under fire, and the checks on them."""
    saboteur, rng = Saboteur(options.seed), np.random.default_rng(options.seed)
    restarts, family, gauges = Counter(), set(), []
    starting, calm = set(range(options.players)), Counter()
    steps = wrong = flagged = 0

    def note(warning, *_):
        cause = str(warning).splitlines()[0]
        is_kill, is_freeze = "killed by SIGKILL" in cause, f"{options.timeout:g} s" in cause
        restarts["SIGKILL" if is_kill else "SIGSTOP" if is_freeze else cause] += 1
        starting.update(map(int, re.findall(r"^Player (\d+) is being restarted", cause)))

    warnings.showwarning = note
    make, play = ENVS[options.env]
    limits = {"timeout": options.timeout, "max_restarts": 2 * options.faults}
    with (
        make(options.build, options.players, seed=options.seed, **limits) as env,
        ThreadPoolExecutor(1) as pool,
    ):
        sabotage = pool.submit(saboteur.run, options.faults)
        try:
            for shown in play(env, rng):
                steps, wrong = steps + shown.transitions, wrong + shown.wrong
                flagged += shown.restarts
                if starting.intersection(shown.players):
                    starting.difference_update(shown.players)
                    family.update(US.children(recursive=True))
                # A player that is starting has other descriptors, so the faults wait for a gauge.
                if len(gauges) < min(10, 10 * steps // options.steps) and not starting:
                    gauges.append(gauge())
                saboteur.progress = min(steps / options.steps, (len(gauges) + 1) / 10)
                if sabotage.done():
                    calm.update(shown.players)
                # The last fault needs a step or two to show.
                if len(gauges) == 10 and all(calm[p] > 3 for p in range(options.players)):
                    break
        finally:
            saboteur.progress = np.inf
        sabotage.result()
    logs = len(list(folder.iterdir()))
    figures = {"agent steps": steps, "signals": saboteur.sent, "restarts": restarts}
    figures |= {"flagged in info": flagged, "wrong transitions": wrong, "logs kept": logs}
    return summary(
        figures,
        gauges,
        family,
        {
            "each signal made one restart": restarts == saboteur.sent,
            # A player that is lost as it starts is replaced within the same step.
            "restarts are flagged": 0 < flagged <= options.faults,
            "every transition is right": wrong == 0,
            "only lost players' logs are kept": logs == options.faults,
        },
    )


def cycles(options, folder):
    """Return the figures of opening, stepping and closing again and again, and the checks."""
    family, gauges = set(), []
    for cycle in range(options.cycles):
        with ENVS[options.env][0](options.build) as env:
            step_once(env)
            family.update(US.children(recursive=True))
        if len(gauges) < 10 * (cycle + 1) // options.cycles:
            gauges.append(gauge())
    files = len(list(folder.iterdir()))
    figures = {"cycles": options.cycles, "temporary files": files}
    return summary(figures, gauges, family, {"no temporary file is left": files == 0})


def step_once(env):
    """Reset and step. A `UnityAsyncEnv` is left with a tick in flight."""
    if isinstance(env, UnityVectorEnv):
        env.reset()
        env.step(env.action_space.sample())
        return
    env.async_reset()
    sizes = {name: len(batch) for name, batch in env.recv().items() if len(batch)}
    env.send({name: batch_space(env.action_spaces[name], n).sample() for name, n in sizes.items()})


def gauge():
    """Return this process's resident MiB and its open descriptors."""
    # The saboteur's look at /proc holds one for a moment.
    descriptors = min(time.sleep(0.002) or US.num_fds() for _ in range(5))
    return round(US.memory_info().rss / 2**20, 1), descriptors


def summary(figures, gauges, family, checks):
    """Add what both runs must show: `gauges` are from each tenth, `family` all children seen."""
    memory, descriptors = zip(*gauges, strict=True)
    orphans = {process for process in family if process.is_running()} | set(US.children())
    figures |= {"processes seen": len(family), "orphans": len(orphans)}
    figures |= {"resident MiB": memory, "descriptors": descriptors}
    checks["no orphan"] = not orphans
    checks["memory is flat"] = max(memory) - memory[0] < MAX_GROWTH_MIB
    checks["descriptors are flat"] = len(set(descriptors)) == 1
    return figures | {"failed": [name for name, holds in checks.items() if not holds]}


def main():
    """Run what the command line asks for, in a temporary folder of its own, and print JSON."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", choices=("faults", "cycles"))
    parser.add_argument("build")
    parser.add_argument("--env", choices=ENVS, default="vector", help="%(default)s")
    defaults = {"players": 4, "steps": 200_000, "faults": 100, "cycles": 200, "seed": 0}
    for name, default in {**defaults, "timeout": 4.0}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help="%(default)s")
    options, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        tempfile.tempdir = os.environ["TMPDIR"] = folder
        report = {"faults": faults, "cycles": cycles}[options.run](options, Path(folder))
    print(json.dumps(report | {"seconds": round(time.monotonic() - began)}))
    sys.exit(bool(report["failed"]))


if __name__ == "__main__":
    main()

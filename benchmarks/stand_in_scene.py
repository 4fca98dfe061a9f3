"""The `live` scene on the built-in player, for machines without Mono."""

import argparse
import random
import sys
import time

import numpy as np

from unity_gym._builtin.agent import Agent, Group
from unity_gym._builtin.messages import Behavior
from unity_gym._builtin.player import play
from unity_gym._builtin.sensors import CameraSensor, VectorSensor

DECISIONS_PER_REWARD, DECISIONS_PER_ENDING, FRAMES = 10, 100, 64
DEFAULTS = {"agents": 1, "obs": 8, "pixels": 0, "continuous": 2, "period": 5, "maxstep": 0}

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag, default in DEFAULTS.items():
    parser.add_argument(f"--{flag}", type=int, default=default)
parser.add_argument("--branches", type=lambda text: tuple(map(int, text.split(","))), default=())
parser.add_argument("--group", type=int, default=0, help="agents that earn and end together")
parser.add_argument("--wait", type=float, default=0, help="seconds between two decisions")
parser.add_argument("--stall", type=int, default=0, help="milliseconds, in one step of four")
flags, _ = parser.parse_known_args()
draws = np.random.default_rng(0)  # so that every client gets the same traffic


class LiveAgent(Agent):
    def forbidden(self):
        return [n > 0 and draws.random() < 0.25 for size in flags.branches for n in range(size)]


def frame(size):
    """Return lit balls on a shaded floor."""
    y, x = np.indices((size, size))
    picture = (1 + np.sin(3 * x / size) * y / size)[..., None] * [90, 75, 60]
    for _ in range(draws.integers(2, 24)):
        (top, left), radius = draws.integers(size, size=2), 2 + draws.random() * size / 6
        depth = 1 - ((x - left) ** 2 + (y - top) ** 2) / radius**2
        picture[depth > 0] = np.outer(0.4 + 0.6 * depth[depth > 0] ** 0.5, draws.random(3) * 255)
    return picture


def once_in(decisions, candidates):
    chosen = draws.random(len(candidates)) < 1 / (decisions * flags.period)
    return [candidates[index] for index in np.flatnonzero(chosen)]


def build(academy):
    continuous = 0 if flags.branches else flags.continuous
    behavior = Behavior("Live", continuous=continuous, branches=flags.branches)
    sensors = [VectorSensor(lambda: draws.random(flags.obs))]
    if flags.pixels:
        frames = [frame(flags.pixels) for _ in range(FRAMES)]
        sensors.append(CameraSensor(lambda: frames[draws.integers(FRAMES)]))
    timing = {"decision_period": flags.period, "max_step": flags.maxstep}
    agents = [LiveAgent(academy, behavior, sensors, **timing) for _ in range(flags.agents)]
    groups = []
    for number, agent in enumerate(agents):
        agent.enable()
        if flags.group:
            groups += [] if number % flags.group else [Group(academy)]
            groups[-1].add(agent)

    def play_on():
        if seconds := flags.wait / flags.period + (random.random() < 0.25) * flags.stall / 1e3:
            time.sleep(seconds)
        for agent in once_in(DECISIONS_PER_REWARD, agents):
            agent.reward += draws.random()
        for group in once_in(DECISIONS_PER_REWARD, groups):
            group.add_reward(draws.random())
        for ending in once_in(DECISIONS_PER_ENDING, groups or agents):
            ending.end_episode()

    academy.after_step.append(play_on)


play(build, sys.argv[1:])

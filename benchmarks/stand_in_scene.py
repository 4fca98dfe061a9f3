"""The `bench` scene on the built-in player, for machines without Mono."""

import argparse
import random
import sys
import time

import numpy as np

from unity_gym._builtin.agent import Agent
from unity_gym._builtin.messages import Behavior
from unity_gym._builtin.player import play
from unity_gym._builtin.sensors import CameraSensor, VectorSensor

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag, default in {"--agents": 1, "--obs": 8, "--pixels": 0, "--continuous": 2}.items():
    parser.add_argument(flag, type=int, default=default)
parser.add_argument("--branches", type=lambda text: tuple(map(int, text.split(","))), default=())
parser.add_argument("--wait", type=float, default=0, help="seconds that each step takes")
parser.add_argument("--stall", type=int, default=0, help="milliseconds, in one step of four")
flags, _ = parser.parse_known_args()


def build(academy):
    vector = np.arange(1, flags.obs + 1) / 16
    y, x, c = np.indices((flags.pixels, flags.pixels, 3))
    picture = (c * 83 + y * 29 + x * 7 + x * y * c * 3).astype(np.uint8)
    continuous = 0 if flags.branches else flags.continuous
    behavior = Behavior("Bench", continuous=continuous, branches=flags.branches)
    if flags.wait:
        academy.before_step.append(lambda: time.sleep(flags.wait))
    if flags.stall:
        academy.before_step.append(lambda: time.sleep((random.random() < 0.25) * flags.stall / 1e3))
    for _ in range(flags.agents):
        sensors = [VectorSensor(lambda: vector)]
        sensors += [CameraSensor(lambda: picture)] if flags.pixels else []
        Agent(academy, behavior, sensors, max_step=100).enable()


play(build, sys.argv[1:])

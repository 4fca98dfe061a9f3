"""A game for `train_soak.py`, on the built-in player. With `--faults`, it misbehaves.

Pairs of agents each see a cue, and earn 1 for the action that matches it.
"""

import math
import os
import random
import sys

from unity_gym._builtin.agent import Agent, Group
from unity_gym._builtin.messages import Behavior
from unity_gym._builtin.player import play
from unity_gym._builtin.sensors import VectorSensor

HAS_FAULTS = "--faults" in sys.argv
BAD_NUMBERS = (math.nan, math.inf, 1e9, -3e38)
PAIRS, CHOICES, LENGTH = 8, 3, 4


def happens(chance):
    """Tell whether a fault happens now."""
    return HAS_FAULTS and random.random() < chance


class Guesser(Agent):
    """Its best return is 1, and a random one's is a third."""

    def __init__(self, academy, name):
        behavior = Behavior(name, branches=(CHOICES,))
        super().__init__(academy, behavior, [VectorSensor(self._observe)])
        self.max_step, self.cue = LENGTH, 0

    def act(self, action):
        """Pay for a right guess, and draw the next cue."""
        self.reward += (action.discrete[0] == self.cue) / LENGTH
        if happens(0.0005):
            self.reward = random.choice(BAD_NUMBERS)
        self.cue = random.randrange(CHOICES)

    def _observe(self):
        noise = random.choice(BAD_NUMBERS) if happens(0.0005) else random.gauss(0, 1)
        return [self.cue, noise]


def build(academy):
    """Add the pairs, and a visitor of another behavior, who may leave for a while."""
    for _ in range(PAIRS):
        group = Group(academy)
        for agent in (Guesser(academy, "Guesser"), Guesser(academy, "Guesser")):
            agent.enable()
            group.add(agent)
    visitor, ticks_away = Guesser(academy, "Visitor"), [0]
    visitor.enable()

    def misbehave():
        if happens(0.002):
            os._exit(1)
        if ticks_away[0]:
            ticks_away[0] -= 1
            if not ticks_away[0]:
                visitor.enable()
        elif happens(0.01):
            visitor.disable()
            ticks_away[0] = random.randint(1, 100)

    academy.after_step.append(misbehave)


play(build, sys.argv[1:])

"""Small scenes with values that a test can predict. The package's docstring lists them."""

from dataclasses import replace

import numpy as np

from tests.players.old.bodies import Brain
from unity_gym._builtin import Agent, CameraSensor, VectorSensor
from unity_gym._builtin.scenes import balance, gridworld

WALKER = Brain("Walker", continuous=2, memory=2)


def picture(t):
    rows, columns = np.mgrid[:16, :24]
    return np.dstack([10 * rows, 8 * columns, np.full_like(rows, 30 * t)]).astype(np.uint8)


class Counter(Agent):
    """Counts its episode's actions, and ends the episode after `length` of them."""

    def __init__(self, academy, brain, length=0, *, index=0, limit=False, cameras=0, period=1):
        sensors = [VectorSensor(self.vector)] + [CameraSensor(lambda: picture(self.t))] * cameras
        super().__init__(academy, brain, sensors, decision_period=period)
        self.length, self.index, self.limit = length, index, limit
        self.enable()

    def begin_episode(self):
        self.t, self.last = 0, (0, 0)
        self.gain = self.academy.parameter("gain", 1.0)

    def act(self, action):
        if not self.decisions:
            return  # the step that a RESET cuts short
        self.t += 1
        self.last = action.continuous or action.discrete
        self.reward += self.earnings()
        if self.t == self.length:
            self.end_episode(interrupted=self.limit)

    def vector(self):
        return [self.t]

    def earnings(self):
        return 0.25


class Walker(Counter):
    @property
    def text(self):
        return f"step {self.t}, value {self.value:g}"

    def vector(self):
        return [self.index, self.t, *self.last, self.gain, self.academy.luck]

    def earnings(self):
        return self.gain * self.t + self.last[0]


class Chooser(Counter):
    def vector(self):
        return [self.t, self.last[0]]

    def forbidden(self):
        return [choice == self.t % 3 for choice in range(3)]

    def earnings(self):
        return self.last[0] + 0.5


class Collector(Counter):
    def begin_episode(self):
        self.t, self.last = 0, (0,)

    def vector(self):
        return [self.t, self.last[0], *range(35)]

    def earnings(self):
        return float(self.last[0] == 0)


class Brancher(Counter):
    def vector(self):
        return self.last

    def forbidden(self):
        return [False, True, False, False, True]


def contract(academy):
    walker = replace(WALKER, stack=2 if academy.generation.stacking else 1)
    Walker(academy, walker, 3)
    Walker(academy, walker, 4, index=1, limit=True)
    Chooser(academy, Brain("Chooser", branches=(3,), gray=(1,)), 5, cameras=2)
    if academy.generation.broadcasts:
        Counter(academy, Brain("Watcher", continuous=1, external=False))


def walkers(academy):
    """An unstacked walker in each area, which terminates at t = 3."""
    for index in range(academy.num_areas):
        Walker(academy, WALKER, 3, index=index)


def once(academy):
    """Two walkers that do not reset on done (up to API-13), and end at t = 2 and t = 4."""
    for index in range(2):
        Walker(academy, replace(WALKER, resets_on_done=False), 2 + 2 * index, index=index)


def timed(academy):
    """A walker with no ending of its own. The whole scene is done after 3 steps (up to API-9)."""
    academy.max_step = 3
    Walker(academy, WALKER)


def slow(academy):
    """An agent that sees [t], earns 0.25 a step, decides every third, and ends at t = 4."""
    Counter(academy, Brain("Slow", continuous=1), 4, period=3)


def states(academy):
    """An agent whose discrete state is t, out of 5 (up to API-4). It ends at t = 4."""
    Counter(academy, Brain("States", branches=(2,), states=5), 4)


def branches(academy):
    """An agent with branches of 2 and 3 (from API-5), which sees its last action."""
    Brancher(academy, Brain("Branches", branches=(2, 3)))


def banana(academy):
    """The spaces of Udacity's Banana. Choice 0 earns 1, and an episode has 300 decisions."""
    Collector(academy, Brain("BananaBrain", branches=(4,)), 300, limit=True)


SCENES = {
    "balance": balance.build,
    "gridworld": gridworld.build,
    **{s.__name__: s for s in (contract, walkers, once, timed, slow, states, branches, banana)},
}

"""The rules of the API-3 player's scenes, as agents that predict what Unity's C# will report."""

from typing import NamedTuple

import numpy as np


class Outcome(NamedTuple):
    reward: float
    done: bool = False
    truncated: bool = False


class Agent:
    """`n` counts the actions of this episode, and `a` is the latest."""

    actions = 1
    choices = 0  # for continuous actions

    def __init__(self, id):
        self.id = id
        self.restart()

    def restart(self):
        self.n, self.a = 0, np.zeros(self.actions, np.float32)

    def choose(self, random):
        """Return an action. Quarters keep the sums exact."""
        if self.choices:
            return random.integers(self.choices)
        return (random.integers(-2, 7, self.actions) / 4).astype(np.float32)

    def act(self, action):
        """Return the outcome. An agent that ends restarts before it is seen again."""
        self.n, self.a = self.n + 1, np.array(action, np.float32).reshape(self.actions)
        outcome = self.outcome()
        if outcome.done:
            self.restart()
        return outcome

    def see(self):
        return [np.array(self.vector(), np.float32)]


class Counter(Agent):
    brain, actions = "CounterBrain", 2

    def __init__(self, seed=7, goal=5):
        self.state, self.goal = seed, goal
        super().__init__(1)

    def restart(self):
        super().restart()
        self.position, self.state = 0, (self.state * 1664525 + 1013904223) % 2**32

    def vector(self):
        return [self.n, self.position, *self.a, self.goal, (self.state >> 16) % 1000]

    def outcome(self):
        self.position += self.a[0]
        arrived, late = self.position >= self.goal, self.n == 11
        return Outcome(self.a[0] + 10 * arrived, arrived or late, late)


class InCrowd(Agent):
    """The academy ends every episode on each tenth step."""

    steps = 0

    def outcome(self):
        self.steps += 1
        own = self.own_outcome()
        return Outcome(own.reward, True, True) if self.steps % 10 == 0 else own


class Walker(InCrowd):
    brain, choices = "WalkerBrain", 3

    def restart(self):
        super().restart()
        self.stack = [0] * 6 + [self.id, 0, 0]

    def vector(self):
        return self.stack

    def own_outcome(self):
        self.stack = [*self.stack[3:], self.id, self.n, *self.a]
        return Outcome(self.a[0] + (self.id - 101) / 4, self.n == self.id - 98)


class Flyer(InCrowd):
    brain, actions = "FlyerBrain", 2

    def vector(self):
        return [self.id, self.n, *self.a]

    def own_outcome(self):
        late = self.id == 201 and self.n == 7
        return Outcome(self.a[0] - self.a[1], late, late)


class Watcher(InCrowd):
    brain = "WatcherBrain"

    def choose(self, random):
        return (self.n + 1) % 2

    def vector(self):
        return [self.n, *self.a]

    def own_outcome(self):
        return Outcome(1)


class Camera(Agent):
    brain, choices = "CameraBrain", 3

    def restart(self):
        super().restart()
        self.cell = self.id - 1

    def picture(self, camera, width, height):
        y, x = np.mgrid[:height, :width]
        blue = np.full_like(x, 100 * camera + 10 * self.cell)
        return np.dstack([30 * x, 40 * y + self.id - 1, blue])

    def see(self):
        gray = np.rint(self.picture(1, 4, 7).mean(axis=2, keepdims=True))
        return [np.int64(self.cell), self.picture(0, 8, 6).astype(np.uint8), gray.astype(np.uint8)]

    def outcome(self):
        self.cell += int(self.a[0])
        return Outcome(float(self.cell >= 5), self.cell >= 5)


class Wide(Agent):
    brain, actions = "WideBrain", 1500

    def choose(self, random):
        return random.uniform(-1, 1, 1500).astype(np.float32)  # every digit has to arrive

    def vector(self):
        return [self.id, self.n, *(np.arange(1500, dtype=np.float32) + self.a)]

    def outcome(self):
        return Outcome(self.a[-1])


# The scenes in which every agent is in every round.
SCENES = {
    "counter": lambda: [Counter()],
    "crowd": lambda: [Walker(101), Walker(102), Walker(103), Flyer(201), Flyer(202)],
    "camera": lambda: [Camera(1), Camera(2)],
    "wide": lambda: [Wide(1), Wide(2)],
}


def assert_sees(observation, expected):
    """Compare one agent's array, or its dict or list of them, in value, shape and type."""
    if isinstance(observation, dict):
        assert list(observation) == [f"obs_{number}" for number in range(len(expected))]
        observation = list(observation.values())
    sensors = observation if isinstance(observation, list) else [observation]
    for seen, own in zip(sensors, expected, strict=True):
        assert (np.shape(seen), np.asarray(seen).dtype) == (own.shape, own.dtype)
        np.testing.assert_array_equal(seen, own)

"""The tasks, each a function from a seed to an area. Each has a file of its name in configs/.

All but `lowest` are the work of others, who are named in docs/concepts/performance.md.
Run this file to see what random play scores.
"""

import gymnasium
import numpy as np
from areas import Area, GridArea, Report, SingleArea, TeamArea, entities, vector


def minatar(game, seed):
    from minatar.gym import BaseEnv

    env = BaseEnv(game, use_minimal_action_set=True)
    return GridArea(gymnasium.wrappers.TimeLimit(env, 1000), seed)


def popgym(name, seed):
    from popgym import envs

    return SingleArea(getattr(envs, name)(), seed)


def spread(seed):
    from mpe2 import simple_spread_v4

    return TeamArea(simple_spread_v4.parallel_env(N=3, max_cycles=25), seed, scale=0.1)


class Lowest(Area):
    """Up to 16 tiles have a number and a color. Naming the lowest's color earns 1, ten times."""

    def __init__(self, seed):
        self.sensors, self.action_space = [entities(16, 5), vector(1)], gymnasium.spaces.Discrete(4)
        self.random = np.random.default_rng(seed)

    def deal(self):
        count = self.random.integers(4, 17)
        numbers, colors = (
            self.random.permutation(16)[:count] / 16,
            self.random.integers(0, 4, count),
        )
        tiles = np.zeros((16, 5), np.float32)
        tiles[:count, 0], tiles[np.arange(count), colors + 1] = numbers, 1
        self.answer = colors[numbers.argmin()]
        return [tiles, np.float32([self.turn / 10])]

    def reset(self):
        self.score = self.turn = 0
        return [Report(0, self.deal())]

    def step(self, actions):
        reward = float(actions[0] == self.answer)
        self.score += reward
        self.turn += 1
        return [Report(0, self.deal(), reward / 10, done=self.turn == 10)]


TASKS = {
    "breakout": lambda seed: minatar("breakout", seed),
    "hopper": lambda seed: SingleArea(gymnasium.make("Hopper-v5"), seed, scale=0.1),
    "lander": lambda seed: SingleArea(gymnasium.make("LunarLander-v3"), seed, scale=0.05),
    "lowest": Lowest,
    "pendulum": lambda seed: SingleArea(gymnasium.make("Pendulum-v1"), seed, scale=0.1),
    "recall": lambda seed: popgym("RepeatFirstEasy", seed),
    "spread": spread,
    # These two show whether a gain holds elsewhere, so tune nothing on them.
    "cartpole": lambda seed: popgym("PositionOnlyCartPoleEasy", seed),
    "invaders": lambda seed: minatar("space_invaders", seed),
}


def random_score(area, episodes=300):
    area.action_space.seed(0)
    total = 0.0
    for _ in range(episodes):
        reports = area.reset()
        while not reports[0].done:
            reports = area.step({each.member: area.action_space.sample() for each in reports})
        total += area.score
    return total / episodes


if __name__ == "__main__":
    for name, make_area in TASKS.items():
        print(f"{name:10} {random_score(make_area(0)):8.2f}")

"""One training area of a task: a Gymnasium env, or a team's PettingZoo env, in Unity's terms."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

PLAIN, TRANSLATIONAL, VARIABLE_SIZE = 1, 2, 4  # Unity's properties of a dimension


class Sensor(NamedTuple):
    name: str
    shape: tuple
    dimension_properties: tuple = (PLAIN,)


class Report(NamedTuple):
    """What one agent of the area tells the trainer."""

    member: int
    observations: list
    reward: float = 0.0
    done: bool = False
    truncated: bool = False
    group_reward: float = 0.0


def vector(size):
    return Sensor("vector", (size,))


def grid(channels, height, width):
    return Sensor("grid", (channels, height, width), (PLAIN, TRANSLATIONAL, TRANSLATIONAL))


def entities(most, size):
    return Sensor("entities", (most, size), (VARIABLE_SIZE, PLAIN))


class Area:
    """`reset()` and `step(actions)` return reports. The actions are in the space, by member.

    Rewards are multiplied by `scale`, to Unity's usual size. `score` is the task's own return.
    """

    sensors: list[Sensor]
    action_space: spaces.Box | spaces.Discrete
    score: float
    is_group = False


class SingleArea(Area):
    """One agent, which sees its env's observation as a vector."""

    def __init__(self, env, seed, scale=1.0):
        self.env, self.scale, self.action_space = env, scale, env.action_space
        self.sensors = [vector(spaces.flatdim(env.observation_space))]
        env.reset(seed=seed)

    def observe(self, seen):
        return [np.float32(spaces.flatten(self.env.observation_space, seen))]

    def reset(self):
        self.score = 0.0
        return [Report(0, self.observe(self.env.reset()[0]))]

    def step(self, actions):
        seen, reward, terminated, truncated, _ = self.env.step(actions[0])
        self.score += float(reward)
        done, is_cut = bool(terminated or truncated), bool(truncated and not terminated)
        return [Report(0, self.observe(seen), float(reward) * self.scale, done, is_cut)]


class GridArea(SingleArea):
    """One agent, which sees its env's (height, width, channels) as a grid sensor."""

    def __init__(self, env, seed, scale=1.0):
        super().__init__(env, seed, scale)
        height, width, channels = env.observation_space.shape
        self.sensors = [grid(channels, height, width)]

    def observe(self, seen):
        return [np.float32(seen).transpose(2, 0, 1)]


class TeamArea(Area):
    """A group whose only reward is the group's: the mean of its members' rewards."""

    is_group = True

    def __init__(self, env, seed, scale=1.0):
        self.env, self.scale, self.names = env, scale, env.possible_agents
        self.action_space = env.action_space(self.names[0])
        self.sensors = [vector(env.observation_space(self.names[0]).shape[0])]
        env.reset(seed=seed)

    def reports(self, seen, **outcome):
        return [
            Report(member, [np.float32(seen[name])], **outcome)
            for member, name in enumerate(self.names)
        ]

    def reset(self):
        self.score = 0.0
        return self.reports(self.env.reset()[0])

    def step(self, actions):
        by_name = {self.names[member]: action for member, action in actions.items()}
        seen, rewards, terminated, truncated, _ = self.env.step(by_name)
        reward = float(np.mean(list(rewards.values())))
        self.score += reward
        is_cut = all(truncated.values())
        done = is_cut or all(terminated.values())
        return self.reports(seen, done=done, truncated=is_cut, group_reward=reward * self.scale)

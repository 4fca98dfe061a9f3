"""Random scenes with Unity's life cycle, which keep their own account of what is true.

Every report observes one number that no other report has: its token.
"""

import itertools
import random
from dataclasses import dataclass
from typing import NamedTuple

from tests.scripted import Report

KEYS = ("Red?team=0", "Red?team=1", "Blue?team=0")


class Link(NamedTuple):
    """One transition, from the decision that showed `before`; None opens an episode."""

    before: float | None
    token: float
    reward: float
    group_reward: float
    outcome: str  # "asks", "terminated" or "truncated"


@dataclass
class Agent:
    key: str
    period: int
    group: int
    id: int
    enabled: bool = True
    end_reported: bool = False
    reward: float = 0
    group_reward: float = 0
    acted_on: float | None = None  # the token of this episode's latest decision


class World:
    """With `in_step`, agents share one period and never leave, as a vector env needs."""

    def __init__(self, seed, in_step=False):
        self.truth = []  # the links that a client must show
        self.actions = {}  # the action that each decision's token was answered with
        self.ids = {}  # the agent id behind each token
        self._random = random.Random(seed)
        self._in_step = in_step
        self._period = self._random.randint(1, 3)
        self._new_ids, self._tokens = itertools.count(), itertools.count(1)
        self._queue, self._links = [], []
        self.agents = [self._spawn() for _ in range(self._random.randint(1, 6))]

    def ticks(self):
        """Yield each tick's reports, and take the client's `Reply` to it."""
        clock = 0
        while True:
            asking = [a for a in self.agents if a.enabled and clock % a.period == 0]
            self._random.shuffle(asking)
            for agent in asking:
                self._ask(agent)
            clock += 1
            if reports := self._queue:
                self._queue = []
                self.truth += self._links
                self._links = []
                reply = yield reports
                if reply.is_reset:
                    clock = 0
                    for agent in self.agents:
                        agent.acted_on = None
                else:
                    self._take_actions(reports, reply)
            self._play()

    def _spawn(self):
        period = self._period if self._in_step else self._random.randint(1, 4)
        key, group = self._random.choice(KEYS), self._random.randint(0, 2)
        return Agent(key, period, group, next(self._new_ids))

    def _chance(self, probability, ragged=False):
        return self._random.random() < probability and not (ragged and self._in_step)

    def _play(self):
        for agent in self.agents:
            if not agent.enabled:
                if self._chance(0.3):
                    agent.enabled, agent.end_reported, agent.id = True, False, next(self._new_ids)
                continue
            agent.reward += self._random.randint(-8, 8) / 8
            agent.group_reward += self._random.randint(-8, 8) / 64 * bool(agent.group)
            if self._chance(0.15):
                is_first_end = not agent.end_reported
                self._end(agent)
                if is_first_end and self._chance(0.2):
                    agent.key = self._random.choice(KEYS)
                elif is_first_end and self._chance(0.2):
                    agent.id = next(self._new_ids)
            elif self._chance(0.05, ragged=True):
                self._end(agent)
                agent.enabled = False
        if self._chance(0.05, ragged=True):
            self.agents.append(self._spawn())

    def _ask(self, agent):
        report = self._report(agent)
        agent.end_reported = False
        if self._chance(0.05, ragged=True):
            # The same tick ends it, so the decision never takes effect.
            self._end(agent, report.reward, report.group_reward)
            return
        opens = agent.acted_on is None
        earned = (0, 0) if opens else (report.reward + report.group_reward, report.group_reward)
        self._links.append(Link(agent.acted_on, report.sees, *earned, "asks"))
        agent.acted_on = report.sees

    def _end(self, agent, reward=0, group_reward=0):
        if agent.end_reported:
            return
        agent.end_reported = True
        report = self._report(agent, done=True, truncated=self._chance(0.4))
        if agent.acted_on is not None:
            group_reward += report.group_reward
            reward += report.reward + group_reward
            outcome = "truncated" if report.truncated else "terminated"
            self._links.append(Link(agent.acted_on, report.sees, reward, group_reward, outcome))
        agent.acted_on = None

    def _report(self, agent, **ending):
        token = float(next(self._tokens))
        self.ids[token] = agent.id
        earned = {"reward": agent.reward, "group_reward": agent.group_reward}
        agent.reward = agent.group_reward = 0
        self._queue.append(
            Report(agent.id, token, key=agent.key, group=agent.group, **earned, **ending)
        )
        return self._queue[-1]

    def _take_actions(self, reports, reply):
        for key in KEYS:
            tokens = [report.sees for report in reports if report.key == key and not report.done]
            for token, (action,) in zip(tokens, reply.actions.get(key, []), strict=True):
                self.actions[token] = action

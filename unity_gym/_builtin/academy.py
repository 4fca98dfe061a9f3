"""The clock of a scene: it steps the agents, and batches what they tell the trainer."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from unity_gym._builtin.messages import Action, Behavior, Communicator, Record, Reply, Report

if TYPE_CHECKING:
    from unity_gym._builtin.agent import Agent


class Academy:
    """Runs a scene's agents in the order of ML-Agents. Making one performs the handshake.

    A scene takes all its random numbers from `random`, builds `num_areas` copies of itself, and may
    add functions to `on_reset`, `before_step` and `after_step`.
    """

    def __init__(self, communicator: Communicator) -> None:
        settings = communicator.handshake()
        self.random = np.random.default_rng(settings.seed % 2**32)  # a seed may be negative
        self.num_areas = settings.num_areas
        self.steps = 0  # since the player started, the one under way included
        self.on_reset: list[Callable[[], object]] = []
        self.before_step: list[Callable[[], object]] = []
        self.after_step: list[Callable[[], object]] = []

        self.agents: list[Agent] = []
        self.enabled_agents: list[Agent] = []
        self.agent_ids = itertools.count()
        self.group_ids = itertools.count(1)
        self.has_reset = False

        self._communicator = communicator
        self._parameters = dict(settings.parameters)
        self._steps_since_reset = 0
        self._records: dict[Behavior, list[Record]] = {}
        self._stats: list[tuple[str, float]] = []
        self._actions: dict[Behavior, dict[int, Action | None]] = {}  # None while awaited

    def parameter(self, key: str, default: float) -> float:
        """Read an environment parameter. A sampled one is drawn anew on every read."""
        sampler = self._parameters.get(key)
        return sampler() if sampler else default

    def add_stat(self, key: str, value: float) -> None:
        """Send a statistic, to be averaged, with the next exchange."""
        self._stats.append((key, value))

    def step(self) -> None:
        """Run one physics step. It contacts the trainer only if some agent has a record to send."""
        self.steps += 1
        if not self.has_reset:
            self._reset()

        # Disabled agents request decisions too. So one that is enabled again decides at once,
        # at a different time from the others.
        for agent in self.agents:
            agent.request_on_schedule(self._steps_since_reset)
        _call_all(self.before_step)
        self._steps_since_reset += 1

        for agent in tuple(self.enabled_agents):
            agent.open_step()
        for agent in tuple(self.enabled_agents):
            # Each agent sends whatever is queued. So records wait while none is enabled, and
            # those that a reset's hooks cause go out in the same step if another agent follows.
            if any(self._records.values()):
                self._exchange()
            agent.receive(self._actions[agent.behavior].get(agent.acts_as))
        for agent in tuple(self.enabled_agents):
            agent.close_step()
        _call_all(self.after_step)

    def register(self, behavior: Behavior) -> None:
        """List a behavior in every report from now on."""
        self._records.setdefault(behavior, [])
        self._actions.setdefault(behavior, {})

    def queue(self, behavior: Behavior, record: Record) -> None:
        """Keep a record for the next exchange, and forget its agent's previous action."""
        self._records[behavior].append(record)
        if record.done:
            self._actions[behavior].pop(record.agent_id, None)
        else:
            self._actions[behavior][record.agent_id] = None

    def _exchange(self) -> None:
        report = Report(self._records, self._stats)
        self._records = {behavior: [] for behavior in self._records}
        self._stats = []
        reply = self._communicator.exchange(report)
        self._parameters.update(reply.parameters)
        if reply.reset:
            self._reset()
        else:
            self._store_actions(report, reply)

    def _store_actions(self, report: Report, reply: Reply) -> None:
        for behavior, actions in reply.actions.items():
            if not actions:
                continue
            deciding = [record.agent_id for record in report.records[behavior] if not record.done]
            for agent_id, action in zip(deciding, actions, strict=True):
                # If the episode ended after the request, the reply has an action that is not used.
                if agent_id in self._actions[behavior]:
                    self._actions[behavior][agent_id] = action

    def _reset(self) -> None:
        # No episode end is reported. Rewards, stacked frames and held actions all carry over.
        self._steps_since_reset = 0
        _call_all(self.on_reset)
        for agent in tuple(self.enabled_agents):
            agent.restart()
        self.has_reset = True


def _call_all(hooks: list[Callable[[], object]]) -> None:
    for hook in hooks:
        hook()

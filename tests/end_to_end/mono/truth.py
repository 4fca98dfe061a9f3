"""What a client should have shown, worked out from a scene's own account of a run.

A player started with `--record` writes that account as `truth.json` when it quits, and as
`truth.jsonl` while it plays. This module imports nothing from unity_gym, so that it cannot share a
mistake with it.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

TRUNCATING_CAUSES = {"MaxStep", "EpisodeInterrupted", "GroupEpisodeInterrupted"}


class Action(NamedTuple):
    continuous: tuple = ()
    discrete: tuple = ()

    @classmethod
    def of(cls, continuous=(), discrete=()):
        return cls(tuple(np.float32(continuous).tolist()), tuple(map(int, discrete)))


@dataclass
class Report:
    """One agent's decision or terminal. `action` is what the agent then did, if anything."""

    exchange: int
    resets: int  # how many came before it; start-up counts as one
    agent: str
    id: int
    behavior: str
    observation: tuple  # an array for each sensor, in the order of the wire
    reward: float  # the agent's own
    group: int
    group_reward: float
    ending: str | None  # "terminated" or "truncated"
    allowed: list  # for each branch, which choices are
    action: Action | None = None

    @property
    def mask(self):
        return tuple(choice for branch in self.allowed for choice in branch)


@dataclass(frozen=True)
class Step:
    observation: tuple
    mask: tuple
    action: Action
    reward: float  # with the group's
    group_reward: float
    next_observation: tuple


@dataclass
class Episode:
    steps: list = field(default_factory=list)
    ending: str | None = None  # None if a reset or the close cut it off
    reports: list = field(default_factory=list)  # where it came from, if from the truth

    def without_first_step(self):
        """The episode as it looks when its first decision is spent on the no-op."""
        if self.steps:
            first = self.reports[0]
            zeros = [0] * len(first.action.continuous)
            no_op = Action.of(zeros, [branch.index(True) for branch in first.allowed])
            assert first.action == no_op, f"{first.agent} got {first.action} in place of the no-op"
        return replace(self, steps=self.steps[1:], reports=self.reports[1:])

    def without_ending(self):
        if not self.ending:
            return self
        return Episode(self.steps[:-1], None, self.reports[:-1])

    def seen_through(self, view):
        """The episode with `view` applied to every observation."""
        steps = [
            replace(s, observation=view(s.observation), next_observation=view(s.next_observation))
            for s in self.steps
        ]
        return replace(self, steps=steps)


class Truth:
    """One player's account. `reports` has everything that its agents sent, in order."""

    def __init__(self, path):
        read = joined_parts if path.suffix == ".jsonl" else json.loads
        self._account = read(path.read_text())
        self.version = self._account["ml_agents_version"]
        self.agents = self._account["agents"]
        self.reports = list(self._read_reports())

    def events(self, *types):
        return [event for event in self._account["events"] if event["type"] in types]

    def episodes(self, from_reset=1):
        """Each agent's episodes, by its name, from the scene's nth reset on.

        Start-up is the first reset. An episode that was cut off at its first decision has no steps.
        """
        runs = defaultdict(list)
        for report in self.reports:
            own = runs[report.agent]
            if own and not own[-1][-1].ending and own[-1][-1].resets == report.resets:
                own[-1].append(report)
            elif not report.ending and report.resets >= from_reset:
                own.append([report])
        return {agent: [episode_of(run) for run in own] for agent, own in runs.items()}

    def _read_reports(self):
        behaviors = {name: agent["behavior"] for name, agent in self.agents.items()}
        former_behaviors, latest, resets = {}, {}, 0
        for event in self._account["events"]:
            name = event.get("agent")
            previous = latest.get(name)
            if event["x"] == self._account["exchanges"]:
                return  # the connection was closed by then
            if event["type"] == "environment_reset":
                resets += 1
            elif "new_behavior" in event:
                former_behaviors[name], behaviors[name] = behaviors[name], event["new_behavior"]
            elif event["type"] == "action":
                if previous and not previous.ending and previous.resets == resets:
                    action = Action.of(event.get("continuous", ()), event.get("discrete", ()))
                    previous.action = previous.action or action
            elif event["type"] in ("decision", "terminal"):
                leaving = event.get("cause") == "SetModel"
                latest[name] = Report(
                    exchange=event["x"],
                    resets=resets,
                    agent=name,
                    id=event["id"],
                    behavior=(former_behaviors if leaving else behaviors)[name],
                    observation=self._observation(event, previous),
                    reward=float(np.float32(event["reward"])),
                    group=event.get("group", 0),
                    group_reward=float(np.float32(event.get("group_reward", 0))),
                    ending=ending_of(event),
                    allowed=event.get("allowed", []),
                )
                yield latest[name]

    def _observation(self, event, previous):
        sensors = self.agents[event["agent"]].get("sensors", {})
        names = sorted(event["obs"], key=str.lower)  # as ML-Agents sorts an agent's sensors
        arrays = [array_of(event["obs"][name], sensors.get(name)) for name in names]
        if self.version == "2.0.1" and event["type"] == "terminal" and previous:
            arrays = map(without_update, names, previous.observation, arrays)
        return tuple(arrays)


def joined_parts(text):
    """Return the account of a player that did not quit, from the part that it wrote each tick."""
    account = {"agents": {}, "events": []}
    for line in text.split("\n")[:-1]:  # the request of an unfinished line was never sent
        part = json.loads(line)
        account["agents"] |= part.pop("agents")
        account["events"] += part.pop("events")
        account |= part
    return account


def ending_of(event):
    if event["type"] == "decision":
        return None
    return "truncated" if event["cause"] in TRUNCATING_CAUSES else "terminated"


def array_of(values, sensor):
    """Rank 3 is height, width, channel, and uint8 if it travelled as PNG."""
    if sensor is None:
        return np.float32(values)
    array = np.reshape(values, sensor["shape"])
    if array.ndim == 3:
        array = array.transpose(1, 2, 0)
    if "PNG" in sensor["source"]:
        return np.rint(array).astype(np.uint8)
    return np.float32(array / sensor["scale"])


def without_update(name, before, now):
    """What 2.0.1 sends for a sensor in a terminal, which it does not update first.

    The scene's account describes the later versions, which do.
    """
    if "grid" in name.lower():
        return before
    if name.startswith("StackingSensor_size"):
        frame = now.shape[-1] // int(name.removeprefix("StackingSensor_size").split("_")[0])
        return np.concatenate([before[..., :-frame], now[..., -frame:]], axis=-1)
    if name == "buffer":
        return np.concatenate([before[before.any(axis=1)], now])[: len(now)]
    return now


def episode_of(reports):
    """Make steps of one agent's reports, from its first decision to its last report."""
    *earlier, last = reports
    if last.ending and earlier[-1].exchange == last.exchange:
        overtaken = earlier.pop()  # a decision that the same tick ends: only its reward counts
        last = replace(
            last,
            reward=last.reward + overtaken.reward,
            group_reward=last.group_reward + overtaken.group_reward,
        )
    reports = [*earlier, last]
    steps = [
        Step(
            observation=decision.observation,
            mask=decision.mask,
            action=decision.action,
            reward=outcome.reward + outcome.group_reward,
            group_reward=outcome.group_reward,
            next_observation=outcome.observation,
        )
        for decision, outcome in zip(earlier, reports[1:], strict=True)
    ]
    return Episode(steps, last.ending, reports)

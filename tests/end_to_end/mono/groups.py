"""The steps of a `UnityGroupEnv`, and what they should be by the scene's own account.

The account says what each group was given, so no member's report of it is needed here.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from tests.end_to_end.mono.journal import same_observation, sensors_of
from tests.end_to_end.mono.play import row_of
from tests.end_to_end.mono.truth import Action


@dataclass
class TrueRow:
    """One arena's part of a step. The dicts are by the agents' numbers."""

    decisions: dict = field(default_factory=dict)
    starts: set = field(default_factory=set)
    rewards: dict = field(default_factory=lambda: defaultdict(float))
    group_reward: float = 0
    last: dict = field(default_factory=dict)  # the terminals that end the arena's episode


def number_of(observation):
    return int(observation[-1][0])


def true_runs(truth):
    """For each reset, its steps: a `TrueRow` for each arena, by the arena's name."""
    (period,) = {agent["decision_period"] for agent in truth.agents.values()}
    arena_of_group = {r.group: r.agent.rstrip("0123456789") for r in truth.reports if r.group}
    reports, runs = iter(truth.reports), defaultdict(list)
    alive, step, resets = {}, defaultdict(TrueRow), 0
    events = truth.events("decision", "terminal", "group_reward")
    for _, exchange in itertools.groupby(events, lambda event: event["x"]):
        ended, is_round = defaultdict(dict), False
        for event in exchange:
            if event["type"] == "group_reward":
                if (arena := arena_of_group.get(event["group"])) in alive.values():
                    step[arena].group_reward += event["reward"]
                continue
            if (report := next(reports, None)) is None:
                break
            if report.resets != resets:
                alive, step, resets, beat = {}, defaultdict(TrueRow), report.resets, None
            number, arena = number_of(report.observation), report.agent.rstrip("0123456789")
            if number in alive:
                step[arena].rewards[number] += report.reward
            if report.ending:
                if alive.pop(number, None):
                    ended[arena][number] = report
                    if arena not in alive.values():
                        step[arena].last = ended[arena]
                continue
            beat = event["tick"] if beat is None else beat
            if (event["tick"] - beat) % period:  # it has just come back
                no_op = [branch.index(True) for branch in report.allowed]
                assert not report.action or list(report.action.discrete) == no_op
                continue
            if number not in alive:
                step[arena].starts.add(number)
            alive[number], step[arena].decisions[number], is_round = arena, report, True
        if is_round:
            runs[resets].append(step)
            step = defaultdict(TrueRow)
    return list(runs.values())


class RowChecker:
    """Compares one row's steps with its arena's, and remembers who had each column."""

    def __init__(self, row, first_step, true_step):
        self.moves = 0  # of members that came back under a new id, to another column
        self._row, self._columns = row, {}
        observation = first_step[0]
        seen = self._members(row_of(observation, row))
        (self._arena,) = [name for name in true_step if seen.keys() & true_step[name].decisions]

    def check(self, shown, actions, true_step):
        """`actions` are those that answered `shown`, or None."""
        observation, rewards, terminated, truncated, info = shown
        row, true = self._row, true_step[self._arena]
        own_rewards = np.zeros_like(info["agent_rewards"][row])
        for number, reward in true.rewards.items():
            own_rewards[self._columns[number][0]] += reward
        assert info["agent_rewards"][row].tolist() == own_rewards.tolist()
        assert info["group_reward"][row] == true.group_reward
        assert rewards[row] == true.group_reward + own_rewards.sum()

        endings = {report.ending for report in true.last.values()}
        assert terminated[row] == ("terminated" in endings)
        assert truncated[row] == (endings == {"truncated"})
        if endings:
            self._check_members(info["final_obs"][row], true.last)

        columns = self._check_members(row_of(observation, row), true.decisions)
        assert info["deciding"][row].tolist() == observation["alive"][row].tolist()
        assert {*np.flatnonzero(info["agent_starts"][row])} == {columns[n] for n in true.starts}
        for number, report in true.decisions.items():
            place = row, columns[number]
            assert tuple(info["action_mask"][place]) == report.mask
            assert actions is None or action_at(actions, place) == report.action

    def _check_members(self, observation, reports):
        columns = self._members(observation)
        assert columns.keys() == reports.keys()
        for number, report in reports.items():
            sensors = sensors_of(row_of(observation["agents"], columns[number]))
            assert same_observation(sensors, report.observation)
            column, agent_id = self._columns.get(number, (columns[number], report.id))
            self.moves += column != columns[number]
            assert agent_id != report.id or column == columns[number]
            self._columns[number] = columns[number], report.id
        return columns

    def _members(self, observation):
        sensors = sensors_of(observation["agents"])
        assert not any(sensor[~observation["alive"]].any() for sensor in sensors)
        return {int(sensors[-1][c, 0]): c for c in np.flatnonzero(observation["alive"]).tolist()}


def action_at(actions, place):
    action = row_of(actions, place)
    if isinstance(action, dict):
        return Action.of(action["continuous"], np.atleast_1d(action["discrete"]))
    return Action.of(discrete=np.atleast_1d(action))

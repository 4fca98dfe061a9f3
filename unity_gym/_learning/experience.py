"""Turns an async env's batches into each learner's transitions, and chooses the actions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from unity_gym._learning.group_credit import GroupCredit, MemberEnd
from unity_gym._learning.learner import Learner, Policy, Transitions
from unity_gym._learning.open_episodes import OpenEpisodes
from unity_gym._learning.row_table import join_rows, take_rows
from unity_gym._learning.self_play import SelfPlayManager
from unity_gym._spaces import BehaviorSpaces
from unity_gym._spaces.batches import AgentBatch
from unity_gym._ticks import Actions


class Experience:
    """Follows every agent of the behaviors that have a learner.

    `observe` completes transitions, and `act` opens the next ones. The learners may update in
    between.
    """

    def __init__(self, self_play: SelfPlayManager) -> None:
        self._self_play = self_play
        self._credit = GroupCredit()
        self._episodes: dict[str, OpenEpisodes] = {}
        self._complete: defaultdict[str, list[Transitions]] = defaultdict(list)

    def add(self, behavior: str, learner: Learner) -> None:
        """Follow a behavior, from the next reset on."""
        self._episodes[behavior] = OpenEpisodes(learner)

    def cut_episodes(self) -> None:
        """Take in a reset. Decisions whose outcome has not come are dropped."""
        for episodes in self._episodes.values():
            episodes.forget()
        self._self_play.cut_episodes()
        self._credit.release_all()

    def observe(self, batches: Mapping[str, AgentBatch]) -> dict[str, Transitions]:
        """Take in the result of one `recv`, and return the transitions that are now complete."""
        if ends := {name: batch for name, batch in batches.items() if len(batch.ended)}:
            members = [each for name, batch in ends.items() for each in self._end(name, batch)]
            ended_groups = self._credit.add_ends(members)
            self._self_play.rate_games([batch.ended for batch in ends.values()], ended_groups)
        self._credit.add_decisions(batches.values())
        for behavior, last in self._credit.take_released():
            self._complete[behavior].append(last)
            self._episodes[behavior].free(last.decisions.episodes.tolist())
        for name, batch in batches.items():
            if len(batch) and name in self._episodes:
                self._continue(name, batch)
        complete, self._complete = self._complete, defaultdict(list)
        return {name: join_rows(parts) for name, parts in complete.items()}

    def act(self, name: str, batch: AgentBatch) -> Any:
        """Return the actions for a batch that `observe` has seen, in the env's action space."""
        spaces = _spaces_of(batch)
        choice, by_snapshots = self._episodes[name].act(
            batch.slots,
            spaces.observations.sensor_values(batch.observations),
            spaces.actions.branch_masks(batch.masks),
            batch.groups,
        )
        if by_snapshots:
            self._self_play.count_opponent_decisions(name, by_snapshots)
        return spaces.actions.to_batch(Actions(choice.continuous, choice.discrete))

    def _end(self, name: str, batch: AgentBatch) -> Iterator[MemberEnd]:
        """Complete the last transitions, and yield the ends of the members of groups."""
        ended = batch.ended
        waiting = self._complete_last(name, batch) if name in self._episodes else {}
        gamma = self._episodes[name].learner.dead_member_gamma if waiting else None
        for row in np.flatnonzero(self._credit.are_members(ended.slots)).tolist():
            group_reward = None if ended.restarted[row] else ended.group_rewards.item(row)
            yield MemberEnd(ended.slots.item(row), name, group_reward, waiting.get(row), gamma or 0)

    def _complete_last(self, name: str, batch: AgentBatch) -> dict[int, Transitions]:
        """Return, by row, those of dead members, which wait for their group's later rewards."""
        ended, episodes, spaces = batch.ended, self._episodes[name], _spaces_of(batch)
        numbers = episodes.numbers_of(ended.slots)
        rows = np.flatnonzero(episodes.awaits_outcome(numbers) & ~ended.restarted)
        rows = np.sort(rows[np.unique(numbers[rows], return_index=True)[1]])  # a slot's first end
        over, waiting = episodes.detach(ended.slots), {}
        if len(rows):
            sensors = spaces.observations.sensor_values(ended.observations)
            masks = np.ones((len(ended), sum(spaces.actions.spec.branches)), np.bool_)
            outcomes = ended.rewards, ended.group_rewards, sensors, masks
            last = episodes.complete(
                *take_rows((numbers, *outcomes, ended.terminated, ended.truncated), rows)
            )
            is_dead = last.terminated & self._credit.are_members(ended.slots[rows])
            is_dead &= episodes.learner.dead_member_gamma is not None
            for place in np.flatnonzero(is_dead).tolist():
                waiting[rows.item(place)] = take_rows(last, [place])
                over.remove(last.decisions.episodes.item(place))
            if not is_dead.all():
                self._complete[name].append(take_rows(last, ~is_dead) if waiting else last)
        episodes.free(over)
        return waiting

    def _continue(self, name: str, batch: AgentBatch) -> None:
        episodes, spaces = self._episodes[name], _spaces_of(batch)
        if batch.episode_starts.any():
            self._begin(name, batch)
        numbers = episodes.numbers_of(batch.slots)
        if not (is_open := episodes.awaits_outcome(numbers)).any():
            return
        sensors = spaces.observations.sensor_values(batch.observations)
        masks, never = spaces.actions.branch_masks(batch.masks), np.zeros(len(batch), np.bool_)
        outcomes = numbers, batch.rewards, batch.group_rewards, sensors, masks, never, never
        self._complete[name].append(
            episodes.complete(*(outcomes if is_open.all() else take_rows(outcomes, is_open)))
        )

    def _begin(self, name: str, batch: AgentBatch) -> None:
        rows = np.flatnonzero(batch.episode_starts)
        policies: list[Policy] = [self._episodes[name].learner] * len(rows)
        if name in self._self_play.sides:
            rows = rows[np.argsort(batch.teams[rows], kind="stable")]  # the lowest learns first
            agents = take_rows((batch.slots, batch.teams, batch.groups), rows)
            policies = [
                self._self_play.begin_episode(name, *agent)
                for agent in zip(*[column.tolist() for column in agents], strict=True)
            ]
        self._episodes[name].begin(batch.slots[rows], policies)


def _spaces_of(batch: AgentBatch) -> BehaviorSpaces:
    assert batch.spaces, "an env's batch has its spaces"
    return batch.spaces

"""Turns an async env's batches into each learner's transitions, and chooses the actions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._learning.group_credit import GroupCredit, MemberEnd
from unity_gym._learning.learner import Learner, Transitions
from unity_gym._learning.number_gate import Checked, NumberGate
from unity_gym._learning.open_episodes import OpenEpisodes, Opponent
from unity_gym._learning.row_table import join_rows, take_rows
from unity_gym._learning.self_play import SelfPlayManager
from unity_gym._spaces import BehaviorSpaces
from unity_gym._spaces.batches import AgentBatch, EpisodeEnds
from unity_gym._ticks import Actions


class Experience:
    """Follows every agent of the behaviors that have a learner.

    `observe` completes transitions, and `act` opens the next ones. The learners may update in
    between.
    """

    def __init__(self, self_play: SelfPlayManager, gate: NumberGate) -> None:
        self._self_play, self._gate = self_play, gate
        self._credit = GroupCredit()
        self._episodes: dict[str, OpenEpisodes] = {}
        self._seen: dict[str, Checked] = {}  # of the decisions that `act` is to answer
        self._complete: defaultdict[str, list[Transitions]] = defaultdict(list)

    def add(self, behavior: str, learner: Learner, observed: AgentBatch | None = None) -> None:
        """Follow a behavior. `observed` is its batch, if `act` is to answer the latest one."""
        self._episodes[behavior] = OpenEpisodes(learner)
        if observed:
            self._seen[behavior] = self._check(behavior, observed, observed)
            self._continue(behavior, observed)

    def cut_episodes(self) -> None:
        """Take in a reset. Decisions whose outcome has not come are dropped."""
        for episodes in self._episodes.values():
            episodes.forget()
        self._self_play.cut_episodes()
        self._credit.release_all()

    def observe(self, batches: Mapping[str, AgentBatch]) -> dict[str, Transitions]:
        """Take in the result of one `recv`, and return the transitions that are now complete.

        Raises:
            ValueError: Unusable numbers keep coming.
        """
        ends = {n: self._check(n, b, b.ended) for n, b in batches.items() if len(b.ended)}
        self._seen = {n: self._check(n, batch, batch) for n, batch in batches.items() if len(batch)}
        if ends:
            members = [each for n, seen in ends.items() for each in self._end(n, batches[n], seen)]
            ended_groups = self._credit.add_ends(members)
            games = [_as_rated(batches[name].ended, seen) for name, seen in ends.items()]
            self._self_play.rate_games(games, ended_groups)
        self._credit.add_decisions(
            [
                (batches[name].slots, batches[name].groups, seen.reported_group_rewards)
                for name, seen in self._seen.items()
            ]
        )
        for behavior, last in self._credit.take_released():
            self._complete[behavior].append(last)
            self._episodes[behavior].free(last.decisions.episodes.tolist())
        for name in self._seen:
            if name in self._episodes:
                self._continue(name, batches[name])
        complete, self._complete = self._complete, defaultdict(list)
        return {name: join_rows(parts) for name, parts in complete.items()}

    def act(self, name: str, batch: AgentBatch) -> Any:
        """Return the actions for a batch that `observe` has seen, in the env's action space."""
        actions = _spaces_of(batch).actions
        choice, by_opponents = self._episodes[name].act(
            batch.slots,
            self._seen[name],
            actions.branch_masks(batch.masks),
            batch.groups,
            actions.spec,
        )
        if by_opponents:
            self._self_play.count_opponent_decisions(name, by_opponents)
        return actions.to_batch(Actions(choice.continuous, choice.discrete))

    def _check(self, name: str, batch: AgentBatch, rows: AgentBatch | EpisodeEnds) -> Checked:
        return self._gate.check(name, rows, _spaces_of(batch) if name in self._episodes else None)

    def _end(self, name: str, batch: AgentBatch, seen: Checked) -> Iterator[MemberEnd]:
        """Complete the last transitions, and yield the ends of the members of groups."""
        ended, episodes = batch.ended, self._episodes.get(name)
        waiting = self._complete_last(name, batch, seen) if episodes else {}
        gamma = episodes.learner.dead_member_gamma if episodes else None
        for row in np.flatnonzero(self._credit.are_members(ended.slots)).tolist():
            is_lost = ended.restarted.item(row)
            is_truncated = ended.truncated.item(row) and not is_lost
            has_final = is_truncated and gamma is not None and not seen.has_bad_sensor[row]
            yield MemberEnd(
                ended.slots.item(row),
                name,
                None if is_lost else seen.group_rewards.item(row),
                waiting.get(row),
                gamma or 0,
                is_truncated,
                take_rows(seen.sensors, [row]) if has_final else None,
            )

    def _complete_last(self, name: str, batch: AgentBatch, seen: Checked) -> dict[int, Transitions]:
        """Return, by row, those of dead members, which wait for their group's later rewards."""
        ended, episodes, spaces = batch.ended, self._episodes[name], _spaces_of(batch)
        numbers = episodes.numbers_of(ended.slots)
        rows = np.flatnonzero(episodes.awaits_outcome(numbers) & ~ended.restarted)
        rows = np.sort(rows[np.unique(numbers[rows], return_index=True)[1]])  # a slot's first end
        over, waiting = episodes.detach(ended.slots), {}
        masks = np.ones((len(ended), sum(spaces.actions.spec.branches)), np.bool_)
        outcomes = numbers, seen, masks, ended.terminated, ended.truncated
        if len(rows) and (last := episodes.complete(*take_rows(outcomes, rows))):
            if last.size < len(rows):
                rows = rows[np.isin(numbers[rows], last.decisions.episodes)]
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
        # A slot is vacant in mid-episode if its learner was added late.
        if np.count_nonzero(begins := batch.episode_starts | episodes.are_vacant(batch.slots)):
            self._begin(name, batch, np.flatnonzero(begins))
        numbers = episodes.numbers_of(batch.slots)
        if not (is_open := episodes.awaits_outcome(numbers)).any():
            return
        masks, never = spaces.actions.branch_masks(batch.masks), np.zeros(len(batch), np.bool_)
        outcomes = numbers, self._seen[name], masks, never, never
        if not is_open.all():
            outcomes = take_rows(outcomes, is_open)
        if transitions := episodes.complete(*outcomes):
            self._complete[name].append(transitions)

    def _begin(self, name: str, batch: AgentBatch, rows: NDArray[np.intp]) -> None:
        opponents: list[Opponent | None] = [None] * len(rows)
        if name in self._self_play.sides:
            rows = rows[np.argsort(batch.teams[rows], kind="stable")]  # the lowest learns first
            agents = take_rows((batch.slots, batch.teams, batch.groups), rows)
            opponents = [
                self._self_play.begin_episode(name, *agent)
                for agent in zip(*[column.tolist() for column in agents], strict=True)
            ]
        self._episodes[name].begin(batch.slots[rows], opponents)


def _as_rated(ended: EpisodeEnds, seen: Checked) -> EpisodeEnds:
    """Return the ends, with those that have no usable reward as truncated: they have no result."""
    if not np.count_nonzero(bad := seen.has_bad_reward):
        return ended
    terminated, truncated = ended.terminated & ~bad, ended.truncated | bad
    return replace(ended, rewards=seen.rewards, terminated=terminated, truncated=truncated)


def _spaces_of(batch: AgentBatch) -> BehaviorSpaces:
    assert batch.spaces, "an env's batch has its spaces"
    return batch.spaces

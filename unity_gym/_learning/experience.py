"""Turns an async env's batches into each model's transitions, and chooses the actions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._learning.group_credit import GroupCredit, MemberDecision, MemberEnd
from unity_gym._learning.self_play import Role, SelfPlayManager
from unity_gym._reporting import Warnings
from unity_gym._runner.batches import AgentBatch, RawDecisions, final_observations, raw_decisions
from unity_gym.sb3._backend.actor import Actor, Choice, rows_of
from unity_gym.sb3._backend.learners import Learner
from unity_gym.sb3._backend.models import reads_masks
from unity_gym.sb3._backend.transitions import Episode, Transition


class Experience:
    """Follows every agent of the behaviors that have a model.

    `observe` completes transitions, and puts them into their learner's queue. `act` opens the next
    ones. The models may be updated in between.
    """

    def __init__(
        self, learners: Mapping[str, Learner], self_play: SelfPlayManager, warnings: Warnings
    ) -> None:
        self._learners = learners
        self._self_play = self_play
        self._warnings = warnings
        self._credit = GroupCredit()
        self._episodes: dict[int, Episode] = {}  # by slot
        self._roles: dict[int, Role] = {}  # by slot, under self-play
        self._observed: dict[str, Any] = {}  # for the learning rows of each of the latest batches

    def cut_episodes(self) -> None:
        """Take in a reset. Decisions whose outcome has not come are dropped."""
        self._episodes.clear()
        self._roles.clear()
        self._self_play.forget_groups()
        self._credit.release_all()
        self._queue_released()

    def observe(self, batches: Mapping[str, AgentBatch]) -> None:
        """Take in the result of one `recv`."""
        ends = [end for name, batch in batches.items() for end in self._end(name, batch)]
        if ends:
            ended_groups = self._credit.add_ends(ends)
            if self._roles:
                self._rate_games(batches, ended_groups)
        self._queue_released()
        self._credit.add_decisions(each for batch in batches.values() for each in _members(batch))
        for name, batch in batches.items():
            if len(batch) and name in self._learners:
                self._continue(self._learners[name], batch)
        self._queue_released()

    def act(self, name: str, batch: AgentBatch) -> Any:
        """Return the actions for a batch that `observe` has seen, in the env's action space."""
        learner, raw = self._learners[name], _raw(batch)
        episodes = [self._episodes[slot] for slot in batch.slots.tolist()]
        model_actions = learner.convert.spaces.actions
        masks = model_actions.flat_masks(raw.masks())
        by_actor: defaultdict[Actor, list[int]] = defaultdict(list)
        for row, episode in enumerate(episodes):
            by_actor[episode.actor].append(row)
        space = model_actions.space
        actions = np.empty((len(batch), *(space.shape or ())), space.dtype)
        for actor, rows in by_actor.items():
            own = [episodes[row] for row in rows]
            if actor is learner.actor:
                choice = self._explore(learner, own, masks[rows])
            else:
                seen = learner.convert(
                    tuple(each[rows] for each in raw.observations()), masks[rows]
                )
                choice = actor.act(actor.normalized(seen), masks[rows], [e.memory for e in own])
                self._self_play.count_opponent_decisions(name, len(rows))
            actions[rows] = actor.in_bounds(choice.actions)
            for episode, memory in zip(own, choice.memories or (), strict=False):
                episode.memory = memory
        return raw.spaces.actions.to_batch(model_actions.from_batch(actions, len(batch)))

    def _end(self, name: str, batch: AgentBatch) -> Iterator[MemberEnd]:
        ended, learner = batch.ended, self._learners.get(name)
        if not len(ended):
            return
        finals = None
        if learner:
            spaces = learner.convert.spaces
            masks = np.tile(spaces.actions.all_allowed_mask, (len(ended), 1))
            sensors = final_observations(ended, spaces.behavior)
            finals = rows_of(learner.observe(sensors, masks, count=False))
        for row, slot in enumerate(ended.slots.tolist()):
            episode, transition = self._episodes.pop(slot, None), None
            if finals and episode and episode.open and not ended.restarted[row]:
                transition = _complete(episode, ended.rewards.item(row), finals[row])
                transition.terminated = ended.terminated.item(row)
                transition.truncated = ended.truncated.item(row)
            group_reward = None if ended.restarted[row] else ended.group_rewards.item(row)
            yield MemberEnd(
                slot, name, group_reward, transition, learner.model.gamma if learner else 0
            )

    def _continue(self, learner: Learner, batch: AgentBatch) -> None:
        slots, name = batch.slots.tolist(), learner.behavior
        for row in np.flatnonzero(batch.episode_starts)[
            np.argsort(batch.teams[batch.episode_starts])
        ]:
            self._begin(learner, slots[row], batch.teams.item(row), batch.groups.item(row))
        if not (rows := [row for row, slot in enumerate(slots) if self._episodes[slot].learns]):
            return
        raw = _raw(batch)
        sensors, masks = raw.observations(), learner.convert.spaces.actions.flat_masks(raw.masks())
        if len(rows) < len(slots):
            sensors, masks = tuple(sensor[rows] for sensor in sensors), masks[rows]
        self._warn_of_ignored_masks(learner, masks)
        observations = learner.observe(sensors, masks, count=True)
        self._observed[name] = observations, rows_of(observations)
        rewards = batch.rewards.tolist()
        for row, observation in zip(rows, self._observed[name][1], strict=True):
            if (episode := self._episodes[slots[row]]).open:
                learner.queue.append(_complete(episode, rewards[row], observation))

    def _begin(self, learner: Learner, slot: int, team: int, group: int) -> None:
        actor = learner.actor
        if learner.behavior in self._self_play.sides:
            role = self._roles[slot] = self._self_play.role_for(learner.behavior, team, group)
            actor = role.snapshot.actor if role.snapshot else actor
        self._episodes[slot] = Episode(learner.behavior, actor, learns=actor is learner.actor)

    def _explore(self, learner: Learner, episodes: list[Episode], masks: NDArray[Any]) -> Choice:
        observations, rows = self._observed[learner.behavior]
        choice = learner.act(observations, masks, episodes)
        nothing = [None] * len(episodes)
        log_probs = nothing if choice.log_probs is None else choice.log_probs.tolist()
        columns = rows, masks, choice.actions, log_probs, choice.memories or nothing
        for episode, seen, mask, action, log_prob, memory in zip(episodes, *columns, strict=True):
            episode.open = Transition(episode, seen, mask, action, log_prob, episode.memory, memory)
        return choice

    def _rate_games(self, batches: Mapping[str, AgentBatch], groups: dict[int, list[int]]) -> None:
        """Rate each group that has ended, and each agent without one."""
        rewards, games = {}, list(groups.values())
        for ended in (batch.ended for batch in batches.values()):
            for row, slot in enumerate(ended.slots.tolist()):
                if ended.terminated[row]:
                    rewards[slot] = ended.rewards.item(row), ended.group_rewards.item(row)
                if not ended.groups[row]:
                    games.append([slot])
        for slots in games:
            roles = [self._roles[slot] for slot in slots if slot in self._roles]
            if roles and slots[-1] in rewards:
                own = sum(rewards[slot][0] - rewards[slot][1] for slot in slots if slot in rewards)
                for role in dict.fromkeys(roles):
                    self._self_play.rate(role, own + rewards[slots[-1]][1])
        for batch in batches.values():
            for slot in batch.ended.slots.tolist():
                self._roles.pop(slot, None)
        self._self_play.forget_groups(groups)

    def _queue_released(self) -> None:
        for transition in self._credit.released:
            self._learners[transition.episode.behavior].queue.append(transition)
        self._credit.released.clear()

    def _warn_of_ignored_masks(self, learner: Learner, masks: NDArray[np.bool_]) -> None:
        policy = type(learner.model.policy)
        if not (learner.actor.takes_masks or reads_masks(policy) or masks.all()):
            self._warnings.once(
                ("masks", learner.behavior),
                f"The agents of {learner.behavior!r} mask some actions, and {policy.__name__} "
                'ignores masks, so it will choose those too. Use PPO with "UnityPolicy", or '
                "MaskablePPO.",
            )


def _complete(episode: Episode, reward: float, observation: Any) -> Transition:
    transition, episode.open = episode.open, None
    assert transition
    transition.reward, transition.next_observation = reward, observation
    episode.total_reward += reward
    episode.length += 1
    return transition


def _raw(batch: AgentBatch) -> RawDecisions:
    raw = raw_decisions(batch)
    assert raw
    return raw


def _members(batch: AgentBatch) -> Iterator[MemberDecision]:
    rewards = np.concatenate([part.reported_group_rewards for _, part in _raw(batch).parts])
    return map(MemberDecision, batch.slots.tolist(), batch.groups.tolist(), rewards.tolist())

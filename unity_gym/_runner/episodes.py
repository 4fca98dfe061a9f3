"""Turns ticks into the decisions and episode ends of slots, with their rewards. No I/O."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import ALL_ROWS, Index, Observations, Records, Tick
from unity_gym.errors import ProtocolError

_MAX_CACHED_LISTS = 64


@dataclass(eq=False, slots=True)
class EpisodeEnd:
    """The end of one slot's episode."""

    slot: int
    behavior: BehaviorSpec
    observation: Observations  # the final one, with no batch axis
    reward: float  # since the last decision, the group's included
    group_reward: float
    truncated: bool
    group: int = 0
    restarted: bool = False  # we ended it, because its player was lost


@dataclass(eq=False, slots=True)
class DecisionBatch:
    """The slots of one behavior that request a decision in one tick."""

    behavior: BehaviorSpec
    slots: list[int]  # several ticks share this list, so it must not be changed
    observations: Observations
    rewards: NDArray[np.float64]  # the group's included; 0 at an episode's start
    group_rewards: NDArray[np.float64]
    groups: NDArray[np.int32]
    reported_group_rewards: NDArray[np.float64]  # as Unity sent them, also at an episode's start
    masks: NDArray[np.bool_]
    starts: list[int]  # the rows that start an episode
    # Where they are among the behavior's records in the tick. A slice has all that are not done.
    record_rows: Index

    @classmethod
    def empty(cls, behavior: BehaviorSpec) -> "DecisionBatch":
        """Return a batch with no rows."""
        sensors = tuple(np.empty((0, *sensor.shape), sensor.dtype) for sensor in behavior.sensors)
        masks = np.empty((0, sum(behavior.actions.branches)), np.bool_)
        rewards, groups = np.empty(0), np.empty(0, np.int32)
        return cls(behavior, [], sensors, rewards, rewards, groups, rewards, masks, [], [])

    def take(self, rows: list[int]) -> "DecisionBatch":
        """Return some of the rows, in new arrays."""
        starts, places = set(self.starts), self.record_rows
        if isinstance(places, slice):
            places = np.arange(len(self.slots)) + (places.start or 0)
        return DecisionBatch(
            self.behavior,
            [self.slots[row] for row in rows],
            tuple([sensor[rows] for sensor in self.observations]),
            self.rewards[rows],
            self.group_rewards[rows],
            self.groups[rows],
            self.reported_group_rewards[rows],
            self.masks[rows],
            [place for place, row in enumerate(rows) if row in starts],
            np.take(places, rows),
        )


@dataclass(eq=False, slots=True)
class TickEvents:
    """What one tick means. A slot's episode end comes before its decision."""

    ends: list[EpisodeEnd]
    decisions: list[DecisionBatch]
    reassigned: set[int]  # the slots that a new id has just taken over
    added: range = range(0)  # the slots that are new


@dataclass(slots=True)
class SlotState:
    """Who holds a slot, or held it last."""

    agent_id: int
    behavior: BehaviorSpec
    group: int
    vacant: bool = False  # its episode has ended, and it has had no decision since


_Requests: TypeAlias = tuple[Records, list[int], Index]  # the deciding ids, and their rows


class _DoneRecord(NamedTuple):
    records: Records
    row: int
    cut_row: int | None  # the same agent's decision earlier in this tick, which never takes effect


class Episodes:
    """Follows one player's agents, and gives each a slot that stays when its id changes."""

    def __init__(self) -> None:
        self.slots: list[SlotState] = []  # by slot
        self.has_abandoned = False  # since the last reset, an episode was ended by us, not Unity
        self.postponed: set[int] = set()  # slots whose episode has had a decision disregarded
        self._slot_of: dict[int, int] = {}  # by id
        self._playing: dict[int, int] = {}  # the same, for ids whose episode has had a decision
        # The slots of each list of agents that has decided since an episode last ended.
        self._cached_slots: dict[bytes, list[int]] = {}
        # Vacant slots, longest first, by behavior key and by (key, group).
        self._vacancies: defaultdict[object, OrderedDict[int, None]] = defaultdict(OrderedDict)

    def advance(self, tick: Tick) -> TickEvents:
        """Return the episode ends and decisions in the next tick."""
        events = TickEvents([], [], set())
        for records in tick.records.values():
            slots = self._cached_slots.get(_cache_key(records))
            if slots is None:
                return self._follow_changes(tick)
            events.decisions.append(_decisions(records, ALL_ROWS, slots, []))
        return events

    def is_playing(self, slot: int) -> bool:
        """Whether the slot's episode has had a decision, and has not ended."""
        return self.slots[slot].agent_id in self._playing

    def postpone(self, slots: Iterable[int]) -> None:
        """Disregard these slots' decisions so far: the next one starts the episode."""
        for slot in slots:
            self._playing.pop(self.slots[slot].agent_id, None)
            self.postponed.add(slot)
            self._cached_slots.clear()

    def abandon(self, slot: int) -> None:
        """Treat a silent agent as removed. If it decides again, that starts a new episode."""
        state = self.slots[slot]
        self.has_abandoned = True
        self.postpone([slot])
        self._vacate(slot, state.behavior, state.group)

    def reset(self, may_remove: bool = False) -> None:
        """Note a reset of the scene, which cuts every episode silently and keeps the ids.

        Where it `may_remove` agents silently too, new ids can take their slots.
        """
        self._playing.clear()
        self._cached_slots.clear()
        self.postponed.clear()
        self.has_abandoned = False
        for slot, state in enumerate(self.slots if may_remove else ()):
            for queue in _queues(state):
                self._vacancies[queue][slot] = None

    def _follow_changes(self, tick: Tick) -> TickEvents:
        events = TickEvents([], [], set())
        done: list[_DoneRecord] = []
        requests = [_split_done(records, done) for records in tick.records.values()]
        if done:
            self._cached_slots.clear()
            # Ends first, in every behavior: an id can end in one and decide in another. An end that
            # cuts a decision came after that decision, and so after the agent's other end.
            done.sort(key=lambda report: report.cut_row is not None)
            events.ends.extend(filter(None, map(self._end, done)))
        has_assigned, known = False, len(self.slots)
        for records, ids, rows in requests:
            slots: list[Any] = list(map(self._playing.get, ids))
            starts = []
            if None in slots:
                if not has_assigned:
                    self._assign_slots(requests, events.reassigned)
                    has_assigned = True
                starts = [row for row, slot in enumerate(slots) if slot is None]
                for row in starts:
                    slots[row] = self._playing[ids[row]] = self._slot_of[ids[row]]
            if slots:
                events.decisions.append(_decisions(records, rows, slots, starts))
            if rows is ALL_ROWS and slots and len(self._cached_slots) < _MAX_CACHED_LISTS:
                self._cached_slots[_cache_key(records)] = slots
        events.added = range(known, len(self.slots))
        return events

    def _end(self, report: _DoneRecord) -> EpisodeEnd | None:
        records, row, cut_row = report
        agent_id = records.ids.item(row)
        if agent_id not in self._slot_of:
            return None
        slot = self._slot_of[agent_id]
        self._vacate(slot, records.behavior, records.group_ids.item(row))
        if self._playing.pop(agent_id, None) is None:
            return None  # the episode ended before its first decision
        reward, group_reward = records.rewards.item(row), records.group_rewards.item(row)
        if cut_row is not None:
            reward += records.rewards.item(cut_row)
            group_reward += records.group_rewards.item(cut_row)
        final = tuple([sensor[row] for sensor in records.observations])
        truncated = records.truncated.item(row)
        group = self.slots[slot].group
        return EpisodeEnd(
            slot, records.behavior, final, reward + group_reward, group_reward, truncated, group
        )

    def _assign_slots(self, requests: list[_Requests], reassigned: set[int]) -> None:
        """Give a slot to every agent that is starting an episode."""
        playing = self._playing
        states = [
            SlotState(agent_id, records.behavior, group)
            for records, ids, rows in requests
            for agent_id, group in zip(ids, records.group_ids[rows].tolist(), strict=True)
            if agent_id not in playing
        ]
        # Known ids first, or a newcomer would take the slot of an agent that is only restarting.
        states.sort(key=lambda state: state.agent_id not in self._slot_of)
        for state in states:
            slot = self._slot_of.get(state.agent_id)
            if slot is None:
                own_group, any_group = (self._vacancies[queue] for queue in _queues(state))
                slot = next(iter(own_group or any_group), len(self.slots))
            if slot == len(self.slots):
                self.slots.append(state)
            else:
                self._leave_queues(slot)
                previous, self.slots[slot] = self.slots[slot], state
                if previous.agent_id != state.agent_id:
                    del self._slot_of[previous.agent_id]
                    reassigned.add(slot)
            self._slot_of[state.agent_id] = slot

    def _vacate(self, slot: int, behavior: BehaviorSpec, group: int) -> None:
        self._leave_queues(slot)
        self.postponed.discard(slot)
        state = self.slots[slot]
        state.behavior, state.group, state.vacant = behavior, group or state.group, True
        for queue in _queues(state):
            self._vacancies[queue][slot] = None

    def _leave_queues(self, slot: int) -> None:
        for queue in _queues(self.slots[slot]):
            self._vacancies[queue].pop(slot, None)
            if not self._vacancies[queue]:
                del self._vacancies[queue]  # games can make any number of new groups


def _cache_key(records: Records) -> bytes:
    return records.ids.tobytes() + records.done.tobytes()


def _queues(state: SlotState) -> tuple[object, object]:
    return (state.behavior.key, state.group), state.behavior.key


def _split_done(records: Records, done: list[_DoneRecord]) -> _Requests:
    """Return the records that request a decision, and add those that end an episode to `done`."""
    ids, flags = records.ids.tolist(), records.done.tolist()
    ends = flags.count(True)
    deciding = ids[ends:]
    # Usually the ends come first. They then cut no decision, and a slice copies nothing.
    if False not in flags[:ends] and len(set(deciding)) == len(deciding):
        done += [_DoneRecord(records, row, None) for row in range(ends)]
        return records, deciding, slice(ends, None) if ends else ALL_ROWS
    requests: dict[int, int] = {}
    for row, (agent_id, ended) in enumerate(zip(ids, flags, strict=True)):
        if ended:
            done.append(_DoneRecord(records, row, requests.pop(agent_id, None)))
        elif requests.setdefault(agent_id, row) != row:
            raise ProtocolError(
                f"Agent {agent_id} requested two decisions in one tick. Look in the game for code "
                "that steps the Academy itself."
            )
    return records, list(requests), np.array(list(requests.values()), np.intp)


def _decisions(records: Records, rows: Index, slots: list[int], starts: list[int]) -> DecisionBatch:
    observations, masks = records.observations, records.masks
    rewards, group_rewards, groups = records.rewards, records.group_rewards, records.group_ids
    if rows is not ALL_ROWS:
        observations, masks = tuple([sensor[rows] for sensor in observations]), masks[rows]
        rewards, group_rewards, groups = rewards[rows], group_rewards[rows], groups[rows]
    reported = group_rewards
    rewards, group_rewards = rewards + reported, reported.copy()
    if starts:
        # Earned before any action of this episode, or left over from before a reset.
        rewards[starts] = group_rewards[starts] = 0
    return DecisionBatch(
        records.behavior,
        slots,
        observations,
        rewards,
        group_rewards,
        groups,
        reported,
        masks,
        starts,
        rows,
    )

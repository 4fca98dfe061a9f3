"""Ticks as the episodes of slots: every rule about rewards, endings and identity. No I/O."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Index, Observations, Records, Tick
from unity_gym.errors import ProtocolError

_EVERY_ROW = slice(None)
_MOST_ROLL_CALLS = 64


@dataclass(eq=False, slots=True)
class Ending:
    """The end of one slot's episode."""

    slot: int
    behavior: BehaviorSpec
    observation: Observations  # the final one, with no batch axis
    reward: float  # since the last decision, the group's included
    group_reward: float
    truncated: bool


@dataclass(eq=False, slots=True)
class Decisions:
    """The slots of one behavior that ask for an action."""

    behavior: BehaviorSpec
    slots: list[int]  # shared between turns: never changed
    observations: Observations
    rewards: NDArray[np.float64]  # the group's included; 0 at an episode's start
    group_rewards: NDArray[np.float64]
    masks: NDArray[np.bool_]
    starts: list[int]  # the rows that open an episode
    record_rows: Index  # where they are among the behavior's records in the tick


@dataclass(eq=False, slots=True)
class Turn:
    """What one tick means. A slot's ending comes before its decision."""

    endings: list[Ending]
    decisions: list[Decisions]
    revived: set[int]  # the slots that a new id has just taken over


@dataclass(slots=True)
class Seat:
    """Who holds a slot, or held it last."""

    agent_id: int
    behavior: BehaviorSpec
    group: int
    vacant: bool = False  # its episode has ended, and nobody has asked from it since


_Asking: TypeAlias = tuple[Records, list[int], Index]  # the ids that ask, and their rows


class _Done(NamedTuple):
    records: Records
    row: int
    cut_row: int | None  # the same agent's decision earlier in this tick, which never takes effect


class Episodes:
    """Follows one player's agents, and gives each a slot that outlives its ids."""

    def __init__(self) -> None:
        self.seats: list[Seat] = []  # by slot
        self.has_abandoned = False  # since the last reset, an episode was ended by us, not Unity
        self.postponed: set[int] = set()  # slots whose episode has had a decision disregarded
        self._slot_of: dict[int, int] = {}  # by id
        self._playing: dict[int, int] = {}  # the same, for ids whose episode has had a decision
        # The slots of each list of agents that has asked since an episode last ended.
        self._usual_slots: dict[bytes, list[int]] = {}
        # Vacant slots, longest first, by behavior key and by (key, group).
        self._vacancies: defaultdict[object, OrderedDict[int, None]] = defaultdict(OrderedDict)

    def advance(self, tick: Tick) -> Turn:
        """Return the endings and decisions in the next tick."""
        turn = Turn([], [], set())
        for records in tick.records.values():
            slots = self._usual_slots.get(_roll_call(records))
            if slots is None:
                return self._follow_changes(tick)
            turn.decisions.append(_decisions(records, _EVERY_ROW, slots, []))
        return turn

    def is_playing(self, slot: int) -> bool:
        """Whether the slot's episode has had a decision, and has not ended."""
        return self.seats[slot].agent_id in self._playing

    def postpone(self, slots: Iterable[int]) -> None:
        """Disregard these slots' decisions so far: the next one opens the episode."""
        for slot in slots:
            self._playing.pop(self.seats[slot].agent_id, None)
            self.postponed.add(slot)
            self._usual_slots.clear()

    def abandon(self, slot: int) -> None:
        """Take a silent agent to be gone. If it asks after all, that opens a new episode."""
        seat = self.seats[slot]
        self.has_abandoned = True
        self.postpone([slot])
        self._vacate(slot, seat.behavior, seat.group)

    def reset(self, may_remove: bool = False) -> None:
        """Note a reset of the scene, which cuts every episode without a word and keeps the ids.

        Where it `may_remove` agents without a word too, new ids can take their slots.
        """
        self._playing.clear()
        self._usual_slots.clear()
        self.postponed.clear()
        self.has_abandoned = False
        for slot, seat in enumerate(self.seats if may_remove else ()):
            for queue in _queues(seat):
                self._vacancies[queue][slot] = None

    def _follow_changes(self, tick: Tick) -> Turn:
        turn = Turn([], [], set())
        done: list[_Done] = []
        asking = [_sorted_out(records, done) for records in tick.records.values()]
        if done:
            self._usual_slots.clear()
            # Endings first, in every behavior: an id can end in one and ask from another. One that
            # cuts a decision came after that decision, and so after the agent's other ending.
            done.sort(key=lambda report: report.cut_row is not None)
            turn.endings.extend(filter(None, map(self._end, done)))
        is_seated = False
        for records, ids, rows in asking:
            slots: list[Any] = list(map(self._playing.get, ids))
            starts = []
            if None in slots:
                if not is_seated:
                    self._seat(asking, turn.revived)
                    is_seated = True
                starts = [row for row, slot in enumerate(slots) if slot is None]
                for row in starts:
                    slots[row] = self._playing[ids[row]] = self._slot_of[ids[row]]
            if slots:
                turn.decisions.append(_decisions(records, rows, slots, starts))
            if rows is _EVERY_ROW and slots and len(self._usual_slots) < _MOST_ROLL_CALLS:
                self._usual_slots[_roll_call(records)] = slots
        return turn

    def _end(self, report: _Done) -> Ending | None:
        records, row, cut_row = report
        agent_id = records.ids.item(row)
        if agent_id not in self._slot_of:
            return None
        slot = self._slot_of[agent_id]
        self._vacate(slot, records.behavior, records.group_ids.item(row))
        if self._playing.pop(agent_id, None) is None:
            return None  # no action led here
        reward, group_reward = records.rewards.item(row), records.group_rewards.item(row)
        if cut_row is not None:
            reward += records.rewards.item(cut_row)
            group_reward += records.group_rewards.item(cut_row)
        final = tuple([sensor[row] for sensor in records.observations])
        truncated = records.truncated.item(row)
        return Ending(slot, records.behavior, final, reward + group_reward, group_reward, truncated)

    def _seat(self, asking: list[_Asking], revived: set[int]) -> None:
        """Give a slot to every agent that is opening an episode."""
        seats = [
            Seat(agent_id, records.behavior, group)
            for records, ids, rows in asking
            for agent_id, group in zip(ids, records.group_ids[rows].tolist(), strict=True)
            if agent_id not in self._playing
        ]
        # Known ids first, or a newcomer would take the slot of an agent that is only restarting.
        seats.sort(key=lambda seat: seat.agent_id not in self._slot_of)
        for seat in seats:
            slot = self._slot_of.get(seat.agent_id)
            if slot is None:
                own_group, any_group = (self._vacancies[queue] for queue in _queues(seat))
                slot = next(iter(own_group or any_group), len(self.seats))
            if slot == len(self.seats):
                self.seats.append(seat)
            else:
                self._leave_queues(slot)
                previous, self.seats[slot] = self.seats[slot], seat
                if previous.agent_id != seat.agent_id:
                    del self._slot_of[previous.agent_id]
                    revived.add(slot)
            self._slot_of[seat.agent_id] = slot

    def _vacate(self, slot: int, behavior: BehaviorSpec, group: int) -> None:
        self._leave_queues(slot)
        self.postponed.discard(slot)
        seat = self.seats[slot]
        seat.behavior, seat.group, seat.vacant = behavior, group or seat.group, True
        for queue in _queues(seat):
            self._vacancies[queue][slot] = None

    def _leave_queues(self, slot: int) -> None:
        for queue in _queues(self.seats[slot]):
            self._vacancies[queue].pop(slot, None)
            if not self._vacancies[queue]:
                del self._vacancies[queue]  # games can make new groups without end


def _roll_call(records: Records) -> bytes:
    return records.ids.tobytes() + records.done.tobytes()


def _queues(seat: Seat) -> tuple[object, object]:
    return (seat.behavior.key, seat.group), seat.behavior.key


def _sorted_out(records: Records, done: list[_Done]) -> _Asking:
    """Return the records that ask for an action, and add those that end an episode to `done`."""
    ids, flags = records.ids.tolist(), records.done.tolist()
    if True not in flags and len(set(ids)) == len(ids):
        return records, ids, _EVERY_ROW
    asking: dict[int, int] = {}
    for row, (agent_id, ended) in enumerate(zip(ids, flags, strict=True)):
        if ended:
            done.append(_Done(records, row, asking.pop(agent_id, None)))
        elif asking.setdefault(agent_id, row) != row:
            raise ProtocolError(f"Agent {agent_id} asked for two actions in one tick.")
    return records, list(asking), np.array(list(asking.values()), np.intp)


def _decisions(records: Records, rows: Index, slots: list[int], starts: list[int]) -> Decisions:
    observations, masks = records.observations, records.masks
    rewards, group_rewards = records.rewards, records.group_rewards
    if rows is not _EVERY_ROW:
        observations, masks = tuple(sensor[rows] for sensor in observations), masks[rows]
        rewards, group_rewards = rewards[rows], group_rewards[rows]
    rewards, group_rewards = rewards + group_rewards, group_rewards.copy()
    if starts:
        # Earned before any action of this episode, or left over from before a reset.
        rewards[starts] = group_rewards[starts] = 0
    return Decisions(
        records.behavior, slots, observations, rewards, group_rewards, masks, starts, rows
    )

"""One player's agents by name: who is in play, when a step is whole, and what it holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._episodes import Decisions, Ending
from unity_gym._runner.arrivals import Sighting
from unity_gym._runner.names import Names
from unity_gym._runner.scene import Order, Scene
from unity_gym._spaces import Format
from unity_gym._ticks import Actions, Observations


@dataclass(eq=False, slots=True)
class Member:
    """One named agent, as of the latest step. Its arrays are the turn's: hand out only copies."""

    name: str
    format: Format
    observation: Observations
    mask: NDArray[np.bool_]  # flat
    heard_at: int  # the tick of its latest decision
    reward: float = 0.0
    group_reward: float = 0.0
    deciding: bool = False
    terminated: bool = False
    truncated: bool = False

    @property
    def has_ended(self) -> bool:
        """Whether this step is its last."""
        return self.terminated or self.truncated

    def end(self, *, truncated: bool) -> None:
        """Make this step its last."""
        self.terminated, self.truncated, self.deciding = not truncated, truncated, False
        self.mask = self.format.actions.open_mask


class Roster:
    """Gathers the turns of a scene into parallel steps, from one reset to the next.

    With `rejoins`, every new episode is a new member. Otherwise a slot has only one.

    Attributes:
        members: Those in the latest step: the live, and the ones that ended in it.
        live: The members that have not ended, by slot.
    """

    def __init__(
        self,
        scene: Scene,
        names: Names,
        *,
        rejoins: bool,
        max_silent_ticks: int | None,
    ) -> None:
        self._scene = scene
        self._names = names
        self._rejoins = rejoins
        self._max_silent_ticks = max_silent_ticks
        self._spent: set[int] = set()  # the slots that have had their one member
        self._joined = self._ticks = 0
        self.members: list[Member] = []
        self.live: dict[int, Member] = {}

    def admit(self, seen: Mapping[int, Sighting]) -> None:
        """Take in the agents that have asked since a launch or a reset."""
        for slot in sorted(filter(self._scene.episodes.is_playing, seen)):
            self._admit(slot, seen[slot])

    def orders(self, actions: Mapping[str, Any]) -> dict[Decisions, Order]:
        """Return the orders for the members that ask, or raise `ValueError` with one's name."""
        orders = {}
        for batch in self._scene.exposed():
            rows = [row for row, slot in enumerate(batch.slots) if slot in self.live]
            if rows:
                chosen = _checked([self.live[batch.slots[row]] for row in rows], actions)
                orders[batch] = Order(
                    slice(None) if len(rows) == len(batch.slots) else rows, chosen
                )
        return orders

    def begin_step(self) -> None:
        """Forget the last step's news."""
        self.members = list(self.live.values())
        for member in self.members:
            member.reward = member.group_reward = 0.0
            member.deciding = False

    def receive(self, is_last: bool) -> bool:
        """Take in the next turn, and say whether it makes the step whole.

        Nobody joins in a step that `is_last`.
        """
        turn = self._scene.receive()
        self._ticks += 1
        for ending in turn.endings:
            if ending.slot in self.live:
                self._end(ending)
        has_asked = False
        newcomers: dict[int, Sighting] = {}
        for batch in self._scene.exposed():
            has_asked |= self._hear(batch, newcomers)
        self._truncate_silent()
        if not self.live and (is_last or not self._rejoins):
            return True  # any newcomer belongs to the next episode
        if is_last:
            return has_asked
        for slot in sorted(newcomers):
            self._admit(slot, newcomers[slot])
        return has_asked or bool(newcomers)

    def truncate_all(self) -> None:
        """End every live member, with what it last saw."""
        while self.live:
            self.live.popitem()[1].end(truncated=True)

    def _hear(self, batch: Decisions, newcomers: dict[int, Sighting]) -> bool:
        """Update the members that ask in `batch`, say if any do, and note who could join."""
        has_asked = False
        masks = self._scene.format_of(batch.behavior).actions.flat_masks(batch.masks)
        columns = (batch.rewards.tolist(), batch.group_rewards.tolist(), masks, *batch.observations)
        for row, (slot, reward, group_reward, mask, *observation) in enumerate(
            zip(batch.slots, *columns, strict=True)
        ):
            if member := self.live.get(slot):
                member.observation, member.mask = tuple(observation), mask
                member.reward, member.group_reward = reward, group_reward
                member.heard_at = self._ticks
                member.deciding = has_asked = True
            elif slot not in self._spent:
                newcomers[slot] = Sighting(batch, row)
        return has_asked

    def _admit(self, slot: int, sighting: Sighting) -> None:
        scene, (batch, row) = self._scene, sighting
        form, number = scene.format_of(batch.behavior), self._joined if self._rejoins else slot
        member = self.live[slot] = Member(
            self._names.give(scene, slot, number),
            form,
            tuple(sensor[row] for sensor in batch.observations),
            form.actions.flat_masks(batch.masks[row : row + 1])[0],
            self._ticks,
            deciding=batch in scene.turn.decisions,
        )
        self.members.append(member)
        self._joined += 1
        if not self._rejoins:
            self._spent.add(slot)

    def _end(self, ending: Ending) -> None:
        member = self.live.pop(ending.slot)
        member.observation = ending.observation
        member.reward, member.group_reward = ending.reward, ending.group_reward
        member.end(truncated=ending.truncated)

    def _truncate_silent(self) -> None:
        if self._max_silent_ticks is not None:
            oldest = self._ticks - self._max_silent_ticks
            for slot in [slot for slot, member in self.live.items() if member.heard_at < oldest]:
                self.live.pop(slot).end(truncated=True)
                self._scene.episodes.abandon(slot)


def checked_action(member: Member, actions: Mapping[str, Any]) -> Actions:
    """Return one member's action in Unity's form, or raise `ValueError` with its name."""
    if actions.get(member.name) is None:
        raise ValueError(f"{member.name!r} asked for a decision, and was given no action.")
    try:
        return member.format.actions.from_single(actions[member.name])
    except ValueError as error:
        raise ValueError(f"The action for {member.name!r}: {error}") from None


def _checked(members: list[Member], actions: Mapping[str, Any]) -> Actions:
    form = members[0].format.actions
    if not form.is_dict:
        try:
            return form.from_batch([actions.get(member.name) for member in members], len(members))
        except ValueError:
            pass  # one by one, to name the agent
    each = [checked_action(member, actions) for member in members]
    return Actions(
        np.concatenate([action.continuous for action in each]),
        np.concatenate([action.discrete for action in each]),
    )

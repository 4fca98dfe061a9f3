"""Finds when a scene's agents request decisions, and which env class fits that."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, Literal

from unity_gym._envs.aec_env import UnityAECEnv
from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.group_env import UnityGroupEnv
from unity_gym._envs.parallel_env import UnityParallelEnv
from unity_gym._envs.single_env import UnityEnv
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._runner.episodes import TickEvents

_EXTRA_MOVES = 0.1  # the share of decisions that may follow the same agent's, in a game of turns


class DecisionPattern:
    """Statistics on when the agents request decisions.

    A round is a tick with decisions. An agent is idle if it misses a round during its episode.

    Attributes:
        agents: Every slot that has requested a decision.
        masked: The keys of the behaviors whose masks have forbidden an action.
    """

    def __init__(self) -> None:
        self.agents: set[int] = set()
        self.masked: set[str] = set()
        self._groups = _Groups()
        self._layouts: set[Hashable] = set()
        self._playing: set[int] = set()
        self._idle: set[int] = set()
        self._previous: set[int] = set()  # who decided in the last round, and has not ended
        self._has_waits = self._has_absences = self._has_ends = self._has_spawns = False
        self._rounds = self._last_arrival = self._decisions = self._repeats = 0

    def add_tick(self, events: TickEvents) -> None:
        """Process the next tick."""
        ended = {end.slot for end in events.ends}
        deciding = {slot for batch in events.decisions for slot in batch.slots}
        self._layouts.update(batch.behavior.layout for batch in events.decisions)
        self.masked.update(b.behavior.key for b in events.decisions if not b.masks.all())
        self._groups.add_tick(events)
        self._has_ends |= bool(ended)
        self._has_waits |= bool(self._idle & (deciding | ended))
        self._idle -= deciding | ended
        self._previous -= ended
        self._playing = self._playing - ended | deciding
        if deciding <= events.reassigned:
            return  # every env allows a returning agent's first decision between two rounds
        if not deciding <= self.agents:
            self._last_arrival = self._rounds
            self._has_spawns |= self._has_ends
            self.agents |= deciding
        self._idle |= self._playing - deciding
        self._has_absences |= self._playing != self.agents
        self._rounds += 1
        self._decisions += len(deciding)
        self._repeats += len(deciding & self._previous)
        self._previous = deciding

    @property
    def decide(self) -> Literal["alone", "together", "staggered", "by turns"]:
        """The pattern. "by turns" means that agents wait, and rarely decide twice in a row."""
        if not self._has_waits:
            return "alone" if len(self.agents) == 1 else "together"
        return "by turns" if self._repeats <= _EXTRA_MOVES * self._decisions else "staggered"

    @property
    def come_and_go(self) -> bool:
        """Whether agents were absent while others played, or were still arriving near the end."""
        if self.decide == "by turns":
            return False  # an agent that waits for its first move is not absent
        return self._has_absences or self._have_left_silently or self._are_still_arriving

    @property
    def come_late(self) -> bool:
        """Whether some agents missed the first round, other than by waiting for their turn."""
        return self._last_arrival > 0 and not self._has_waits

    @property
    def equal_spaces(self) -> bool:
        """Whether one policy could control all agents."""
        return len(self._layouts) == 1

    def fitting_env(self) -> tuple[type[Any], dict[str, Any]]:
        """Return the simplest class that fits what was seen, and the options it needs."""
        expected = {"expected_agents": len(self.agents)}
        if self._has_waits or self.come_and_go or not self.equal_spaces:
            # PettingZoo's wrappers need every name from the start, if the scene has a fixed number.
            varies = self._has_spawns or self._have_left_silently or self._are_still_arriving
            return UnityAECEnv if self._has_waits else UnityParallelEnv, {} if varies else expected
        if len(self.agents) == 1:
            return UnityEnv, {}
        return UnityVectorEnv, expected if self.come_late else {}

    def batched_env(self) -> type[Any] | None:
        """Return a class with batches and several players, unless the simplest class is enough."""
        if self.fitting_env()[0] in (UnityEnv, UnityVectorEnv):
            return None
        same_time = not self._has_waits and not self._last_arrival
        return (
            UnityGroupEnv if self._groups.fit and same_time and self.equal_spaces else UnityAsyncEnv
        )

    @property
    def _have_left_silently(self) -> bool:
        return bool(self._idle) and not self._has_waits

    @property
    def _are_still_arriving(self) -> bool:
        return self._last_arrival > self._rounds / 2


class _Groups:
    """Whether the groups `fit` fixed rows: no agent changes its group, and no group grows."""

    def __init__(self) -> None:
        self.fit = True
        self._of_slot: dict[int, int] = {}
        self._rows = self._columns = 0

    def add_tick(self, events: TickEvents) -> None:
        for end in events.ends:
            self._of_slot.pop(end.slot, None)
        for batch in events.decisions:
            for slot, group in zip(batch.slots, batch.groups.tolist(), strict=True):
                self.fit &= self._of_slot.setdefault(slot, group) == group != 0
        sizes = Counter(self._of_slot.values()).values()
        rows, columns = len(sizes), max(sizes, default=0)
        self._rows, self._columns = self._rows or rows, self._columns or columns
        self.fit &= rows <= self._rows and columns <= self._columns

"""How a scene's agents decide, and so which env fits it."""

from collections.abc import Hashable
from typing import Any, Literal

from unity_gym._envs.aec import UnityAECEnv
from unity_gym._envs.parallel import UnityParallelEnv
from unity_gym._envs.single import UnityEnv
from unity_gym._envs.vector import UnityVectorEnv
from unity_gym._episodes import TickEvents

_EXTRA_MOVES = 0.1  # the share of decisions that may follow the same agent's, in a game of turns


class DecisionPattern:
    """A round is a tick with decisions. An idle agent misses one in the middle of its episode.

    Attributes:
        agents: Every slot that has requested a decision.
    """

    def __init__(self) -> None:
        self.agents: set[int] = set()
        self._layouts: set[Hashable] = set()
        self._playing: set[int] = set()
        self._idle: set[int] = set()
        self._previous: set[int] = set()  # who decided in the last round, and has not ended
        self._has_waits = self._has_absences = False
        self._rounds = self._last_arrival = self._decisions = self._repeats = 0

    def add_tick(self, events: TickEvents) -> None:
        """Take in the next tick."""
        ended = {end.slot for end in events.ends}
        deciding = {slot for batch in events.decisions for slot in batch.slots}
        self._layouts.update(batch.behavior.layout for batch in events.decisions)
        self._has_waits |= bool(self._idle & (deciding | ended))
        self._idle -= deciding | ended
        self._previous -= ended
        self._playing = self._playing - ended | deciding
        if deciding <= events.reassigned:
            return  # every env allows a returning agent's first decision between two rounds
        if not deciding <= self.agents:
            self._last_arrival = self._rounds
            self.agents |= deciding
        self._idle |= self._playing - deciding
        self._has_absences |= self._playing != self.agents
        self._rounds += 1
        self._decisions += len(deciding)
        self._repeats += len(deciding & self._previous)
        self._previous = deciding

    @property
    def decide(self) -> Literal["alone", "together", "staggered", "by turns"]:
        """By turns is where agents wait for each other, and few decide twice in a row."""
        if not self._has_waits:
            return "alone" if len(self.agents) == 1 else "together"
        return "by turns" if self._repeats <= _EXTRA_MOVES * self._decisions else "staggered"

    @property
    def come_and_go(self) -> bool:
        """Whether agents stayed away while others played, or were still arriving near the end."""
        if self.decide == "by turns":
            return False  # to wait for one's opening move is not to be away
        have_left_silently = bool(self._idle) and not self._has_waits
        return self._has_absences or have_left_silently or self._last_arrival > self._rounds / 2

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
        if self._has_waits:
            return UnityAECEnv, {}
        if self.come_and_go or not self.equal_spaces:
            return UnityParallelEnv, {}
        if len(self.agents) == 1:
            return UnityEnv, {}
        return UnityVectorEnv, {"expected_agents": len(self.agents)} if self.come_late else {}

"""How a scene's agents decide, and so which env fits it."""

from collections.abc import Hashable
from typing import Any, Literal

from unity_gym._envs.aec import UnityAECEnv
from unity_gym._envs.parallel import UnityParallelEnv
from unity_gym._envs.single import UnityEnv
from unity_gym._envs.vector import UnityVectorEnv
from unity_gym._episodes import TickEvents

_EXTRA_MOVES = 0.1  # the share of decisions that may follow the same agent's, in a game of turns


class Rhythm:
    """Watches turns. A round is one in which agents ask; idle agents sit it out mid-episode.

    Attributes:
        agents: Every slot that has asked.
    """

    def __init__(self) -> None:
        self.agents: set[int] = set()
        self._layouts: set[Hashable] = set()
        self._playing: set[int] = set()
        self._idle: set[int] = set()
        self._previous: set[int] = set()  # who asked in the last round, and has not ended
        self._has_waits = self._has_absences = False
        self._rounds = self._last_arrival = self._decisions = self._repeats = 0

    def watch(self, events: TickEvents) -> None:
        """Take in the next turn."""
        ended = {end.slot for end in events.ends}
        asking = {slot for batch in events.decisions for slot in batch.slots}
        self._layouts.update(batch.behavior.layout for batch in events.decisions)
        self._has_waits |= bool(self._idle & (asking | ended))
        self._idle -= asking | ended
        self._previous -= ended
        self._playing = self._playing - ended | asking
        if asking <= events.reassigned:
            return  # a revived agent's first decision may be off the beat, and every env allows it
        if not asking <= self.agents:
            self._last_arrival = self._rounds
            self.agents |= asking
        self._idle |= self._playing - asking
        self._has_absences |= self._playing != self.agents
        self._rounds += 1
        self._decisions += len(asking)
        self._repeats += len(asking & self._previous)
        self._previous = asking

    @property
    def decide(self) -> Literal["alone", "together", "staggered", "by turns"]:
        """By turns is where agents wait for each other, and hardly any asks twice running."""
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
        """Whether one policy could drive all agents."""
        return len(self._layouts) == 1

    def fitting_env(self) -> tuple[type[Any], dict[str, Any]]:
        """Return the simplest class that is exact for what was seen, and the options it needs."""
        if self._has_waits:
            return UnityAECEnv, {}
        if self.come_and_go or not self.equal_spaces:
            return UnityParallelEnv, {}
        if len(self.agents) == 1:
            return UnityEnv, {}
        return UnityVectorEnv, {"expected_agents": len(self.agents)} if self.come_late else {}

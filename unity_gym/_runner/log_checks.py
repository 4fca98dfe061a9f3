"""A warning about game code that keeps failing, which only the player's log shows."""

from unity_gym._connection.session import Session
from unity_gym._reporting import Warnings

_FIRST_TICK, _LONGEST_INTERVAL = 4, 256


class LogChecker:
    """Reads one player's log at doubling intervals, because reading a file slows a step."""

    def __init__(self, warnings: Warnings) -> None:
        self._warnings = warnings
        self._ticks, self._next_tick = 0, _FIRST_TICK

    def note_tick(self, session: Session) -> None:
        """Count a tick, and read the log if that is due."""
        self._ticks += 1
        if self._ticks != self._next_tick or "exception" in self._warnings:
            return
        self._next_tick += min(self._ticks, _LONGEST_INTERVAL)
        if exception := session.endpoint.repeated_exception():
            self._warnings.once(
                "exception",
                "The game's code keeps failing, so actions, rewards or episode ends may be lost. "
                f"The game threw a C# exception: {exception}",
            )

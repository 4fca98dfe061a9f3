"""Starts and ends several players at the same time."""

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from unity_gym._simulation.session import WATCH_SECONDS, Session


def await_first_ticks(sessions: Iterable[Session], timeout: float | None) -> None:
    """Serve the handshakes of new players side by side, until each has sent a tick."""
    deadline = time.monotonic() + (timeout or math.inf)
    starting = [session for session in sessions if session.is_starting]
    while starting:
        seconds = WATCH_SECONDS if len(starting) == 1 else 0.005
        starting = [session for session in starting if not session.poll(seconds, deadline)]


def close_all(sessions: Sequence[Session]) -> None:
    """Close the sessions, letting their players shut down at the same time."""
    with ExitStack() as stack:
        for session in sessions:
            stack.callback(session.close)
        for session in sessions:
            session.ask_to_quit()

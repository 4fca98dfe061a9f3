"""Ctrl-C, held back for the moments in which it would leave a process without an owner."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Deliver a Ctrl-C that comes during the block only after it. The block must be bounded."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield  # no exception can come of the signal here
        return
    interrupted: list[FrameType | None] = []
    signal.signal(signal.SIGINT, lambda _, frame: interrupted.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if interrupted:
            handler(signal.SIGINT, interrupted[0])

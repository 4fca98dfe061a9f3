"""Ctrl-C and other signals, held back while an exception would leave a process without an owner."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

_SIGNALS = sorted(signal.valid_signals())


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Run the Python handlers of signals only after the block. The block must be bounded."""
    if threading.current_thread() is not threading.main_thread():
        yield  # handlers run in the main thread alone
        return
    handlers: dict[int, Callable[[int, FrameType | None], Any]] = {
        number: handler for number in _SIGNALS if callable(handler := signal.getsignal(number))
    }
    # Stacks, so that one handler's exception does not keep the others from running or returning.
    with ExitStack() as deferred, ExitStack() as replaced:

        def defer(number: int, frame: FrameType | None) -> None:
            deferred.callback(handlers[number], number, frame)

        for number, original in handlers.items():
            replaced.callback(signal.signal, number, original)
            signal.signal(number, defer)
        yield

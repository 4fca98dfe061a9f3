"""Ctrl-C and SIGTERM, taken at a moment when the models are whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_SIGNALS = [
    getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, n)
]


class StopRequest:
    """Turns a signal into `KeyboardInterrupt`: at once, or as soon as that does no harm.

    Attributes:
        signal: The number of the first signal that came, or 0.
        is_updating: While weights change, the first signal only sets `signal`.
    """

    def __init__(self) -> None:
        self.signal = 0
        self.is_updating = False
        self._is_saving = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Handle the signals during the block, except those that are ignored, as under nohup."""
        is_main = threading.current_thread() is threading.main_thread()
        with ExitStack() as stack:
            for number in _SIGNALS if is_main else ():
                if signal.getsignal(number) is not signal.SIG_IGN:
                    stack.callback(signal.signal, number, signal.signal(number, self._on_signal))
            yield

    @contextmanager
    def between_ticks(self) -> Iterator[None]:
        """Let the block see the first signal in `signal`. A second one ends the block."""
        self.is_updating = True
        with self.listening(), suppress(KeyboardInterrupt):
            yield

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Let no signal interrupt the block."""
        was_saving, self._is_saving = self._is_saving, True
        try:
            yield
        finally:
            self._is_saving = was_saving

    def _on_signal(self, number: int, frame: object) -> None:
        is_first, self.signal = not self.signal, self.signal or number
        if not (self._is_saving or (self.is_updating and is_first)):
            self._is_saving = True  # which comes next
            raise KeyboardInterrupt

"""A real SIGINT, just before a chosen line of the package runs."""

import signal
import sys
from pathlib import Path

import unity_gym

PACKAGE = str(Path(unity_gym.__file__).parent)


def _trace(call, on_line):
    def on_event(frame, event, _):
        if event == "line":
            on_line((frame.f_code.co_filename, frame.f_lineno))
        return on_event if frame.f_code.co_filename.startswith(PACKAGE) else None

    previous = sys.gettrace()
    sys.settrace(on_event)
    try:
        call()
    finally:
        sys.settrace(previous)


def lines_of(call):
    """Return the file and number of each line that `call` runs, once each and in order."""
    lines = {}
    _trace(call, lambda line: lines.setdefault(line))
    return list(lines)


def interrupt(call, line, error=KeyboardInterrupt):
    """Raise `error` from a handler as `call` first reaches `line`. Return whether it did."""
    pending = [line]

    def handler(number, frame):
        raise error

    def on_line(reached):
        if reached in pending:
            pending.clear()
            signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, handler)
    try:
        _trace(call, on_line)
    except error:
        if pending:
            raise  # somebody's own
        return True
    finally:
        signal.signal(signal.SIGINT, previous)
    assert pending, f"the interrupt at {line} was swallowed"
    return False

"""Timers for a program's own code. The client times nothing by itself."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


class TimerNode:
    """The seconds and the calls of one block, with the blocks inside it."""

    def __init__(self) -> None:
        self.total, self.count = 0.0, 0
        self.children: dict[str, TimerNode] = {}

    def _as_tree(self) -> dict[str, Any]:
        inside = sum(child.total for child in self.children.values())
        tree = {"total": self.total, "count": self.count, "self": max(0.0, self.total - inside)}
        children = {name: child._as_tree() for name, child in self.children.items()}
        return {**tree, "children": children} if children else tree


class TimerStack(threading.local):
    """The timers of one thread."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget everything."""
        self.stack, self.start_time = [TimerNode()], time.perf_counter()
        self.gauges: dict[str, dict[str, float]] = {}
        self.metadata: dict[str, str] = {}


_DEFAULT = TimerStack()


@contextmanager
def hierarchical_timer(name: str, timer_stack: TimerStack | None = None) -> Iterator[TimerNode]:
    """Time a block, under the block that is open."""
    stack, began = (timer_stack or _DEFAULT).stack, time.perf_counter()
    stack.append(node := stack[-1].children.setdefault(name, TimerNode()))
    try:
        yield node
    finally:
        node.total, node.count = node.total + time.perf_counter() - began, node.count + 1
        stack.pop()


def timed(func: _Function) -> _Function:
    """Return a function whose calls are timed under its name."""
    return hierarchical_timer(func.__qualname__)(func)


def set_gauge(name: str, value: float, timer_stack: TimerStack | None = None) -> None:
    """Keep a number's latest value, its least and its greatest."""
    gauges = (timer_stack or _DEFAULT).gauges
    old = gauges.get(name, {"min": value, "max": value, "count": 0})
    limits = {"min": min(old["min"], value), "max": max(old["max"], value)}
    gauges[name] = {"value": value, **limits, "count": old["count"] + 1}


def add_metadata(key: str, value: str, timer_stack: TimerStack | None = None) -> None:
    """Add a text to the tree."""
    (timer_stack or _DEFAULT).metadata[key] = value


def get_timer_root(timer_stack: TimerStack | None = None) -> TimerNode:
    """Return the node that holds all others, with the time since the last reset."""
    timers = timer_stack or _DEFAULT
    root = timers.stack[0]
    root.total, root.count = time.perf_counter() - timers.start_time, 1
    return root


def get_timer_tree(timer_stack: TimerStack | None = None) -> dict[str, Any]:
    """Return all timers, gauges and metadata, for JSON."""
    timers = timer_stack or _DEFAULT
    about = {"name": "root", "gauges": timers.gauges, "metadata": timers.metadata}
    return about | get_timer_root(timers)._as_tree()


def reset_timers(timer_stack: TimerStack | None = None) -> None:
    """Forget everything."""
    (timer_stack or _DEFAULT).reset()

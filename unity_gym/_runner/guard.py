"""Lets one call at a time use an env's players, and no call after `close` or in a forked child."""

import functools
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., Any])
_CLOSED = "This environment is closed. Make a new one."
_FORKED = (
    "This environment was made before a fork, and its players belong to the parent process. Make a "
    "new one in the child."
)


class CallGuard(ABC):
    """Makes `close` safe at any moment: from another thread, a signal handler or a callback.

    Attributes:
        is_forked: Whether this is a child's copy of an env, whose players belong to the parent.
    """

    def __init__(self) -> None:
        self.is_forked = False
        self._refusal = ""  # why no more calls are taken
        self._one_thread = threading.RLock()
        self._in_call = threading.Lock()
        _guards.add(self)

    @property
    def is_closed(self) -> bool:
        """Whether `close` has been called."""
        return self._refusal == _CLOSED

    def check_open(self) -> None:
        """Raise `ValueError` after `close`, and in a forked child."""
        if self._refusal:
            raise ValueError(self._refusal)

    def close(self) -> None:
        """Refuse all further calls, and shut down as soon as none is under way. Repeatable.

        If this thread is itself inside a call, that call shuts down when it notices.
        """
        self._refusal = _CLOSED
        if self.is_forked:  # take no lock: the thread that held it does not exist in a child
            self._shut_down()
            return
        with self._one_thread:
            if not self._in_call.locked():
                with self._in_call:
                    self._shut_down()

    @abstractmethod
    def _shut_down(self) -> None:
        """End the players."""


def guarded(method: _Method) -> _Method:
    """Make it one call of a `CallGuard`. If `close` comes meanwhile, it shuts down and raises."""

    @functools.wraps(method)
    def call(guard: CallGuard, *arguments: Any) -> Any:
        if not guard._refusal:  # a child must not wait for the lock
            with guard._one_thread:
                if guard._in_call.locked():
                    raise ValueError(
                        "The environment is in the middle of a step or reset. A policy, a side "
                        "channel or a signal handler cannot step or reset it."
                    )
                try:
                    with guard._in_call:
                        result = None if guard._refusal else method(guard, *arguments)
                finally:
                    if guard._refusal == _CLOSED:
                        guard.close()
        if guard._refusal:
            raise ValueError(guard._refusal)
        return result

    return cast(_Method, call)


def _note_fork() -> None:
    for guard in _guards:
        guard.is_forked, guard._refusal = True, guard._refusal or _FORKED


# A fork is noted by a hook. Comparing process ids would cost a system call at every check.
_guards: weakref.WeakSet[CallGuard] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)

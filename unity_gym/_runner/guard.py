"""Lets one call at a time use an env's players, and no call after `close` or in a forked child."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")


class CallGuard:
    """Makes `close` safe at any moment: from another thread, a signal handler or a callback.

    Attributes:
        is_forked: Whether this is a child's copy of an env, whose players belong to the parent.
    """

    def __init__(self) -> None:
        self.is_closed = self.is_forked = False
        self._one_thread = threading.RLock()
        self._in_call = threading.Lock()
        _guards.add(self)

    def check_open(self) -> None:
        """Raise `ValueError` after `close`, and in a forked child."""
        if self.is_closed:
            raise ValueError("This environment is closed. Make a new one.")
        if self.is_forked:
            raise ValueError(
                "This environment was made before a fork, and its players belong to the parent "
                "process. Make a new one in the child."
            )

    def call(self, shut_down: Callable[[], None], work: Callable[..., _T], *arguments: Any) -> _T:
        """Return `work(*arguments)`. If `close` comes meanwhile, `shut_down` and raise."""
        self.check_open()
        with self._one_thread:
            self.check_open()
            if self._in_call.locked():
                raise ValueError(
                    "The environment is in the middle of a step or reset. A policy, a side channel "
                    "or a signal handler cannot step or reset it."
                )
            try:
                with self._in_call:
                    result = work(*arguments)
            finally:
                if self.is_closed:
                    self.close(shut_down)
        self.check_open()
        return result

    def close(self, shut_down: Callable[[], None]) -> None:
        """Refuse all further calls, and `shut_down` as soon as none is under way.

        If this thread is itself inside a call, that call shuts down when it notices.
        """
        self.is_closed = True
        if self.is_forked:  # take no lock: the thread that held it does not exist in a child
            shut_down()
            return
        with self._one_thread:
            if not self._in_call.locked():
                with self._in_call:
                    shut_down()


def _note_fork() -> None:
    for guard in _guards:
        guard.is_forked = True


# A fork is noted by a hook. Comparing process ids would cost a system call at every check.
_guards: weakref.WeakSet[CallGuard] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)

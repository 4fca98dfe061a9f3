"""Warnings that an env gives once, however many steps and players it has."""

import warnings
from collections.abc import Hashable

from unity_gym.errors import UnityWarning


class Warnings:
    """Remembers the topics that one env has already warned about."""

    def __init__(self) -> None:
        self._given: set[Hashable] = set()

    def __contains__(self, topic: Hashable) -> bool:
        return topic in self._given

    def once(self, topic: Hashable, message: str) -> None:
        """Warn, unless this topic has come up before."""
        if topic not in self._given:
            self._given.add(topic)
            warnings.warn(message, UnityWarning, stacklevel=2)

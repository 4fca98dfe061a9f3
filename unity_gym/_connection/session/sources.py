"""Where players come from: a build that we launch, or the Editor, which attaches by itself."""

import os
from abc import ABC, abstractmethod

from unity_gym._connection.process import build_path, is_builtin
from unity_gym._connection.session.endpoints import (
    AttachedEndpoint,
    LaunchedEndpoint,
    PlayerEndpoint,
)
from unity_gym._options import Build, Options


class PlayerSource(ABC):
    """Supplies an env's players.

    Attributes:
        build: The absolute path or `"builtin:NAME"`. None for players that we do not start.
        can_relaunch: Whether we can start a new player, and so give it a seed.
        controls_graphics: Whether its cameras work only if we start it with graphics.
        default_timeout: For the `timeout` option.
    """

    build: str | None = None
    can_relaunch = controls_graphics = False
    default_timeout: float | None = None

    @abstractmethod
    def open(self, options: Options, *, index: int, seed: int, graphics: bool) -> PlayerEndpoint:
        """Listen for one more player, and start it if that is ours to do."""


class BuildSource(PlayerSource):
    """Launches a build, or a built-in scene."""

    build: str
    can_relaunch = True
    default_timeout = 60.0

    def __init__(self, build: str | os.PathLike[str]) -> None:
        self.controls_graphics = not is_builtin(name := os.fspath(build))
        # Absolute, since a relaunch may come after a chdir.
        self.build = str(build_path(name)) if self.controls_graphics else name

    def open(self, options: Options, *, index: int, seed: int, graphics: bool) -> PlayerEndpoint:
        return LaunchedEndpoint(self.build, options, index, seed, graphics)


class AttachedSource(PlayerSource):
    """Waits for Play in the Editor, or for a player that somebody else starts."""

    def open(self, options: Options, *, index: int, seed: int, graphics: bool) -> PlayerEndpoint:
        return AttachedEndpoint(options, index)


def source_for(build: Build) -> PlayerSource:
    """Return the source that a `build` argument stands for, or raise `TypeError`."""
    if build is None:
        return AttachedSource()
    if not isinstance(build, str | os.PathLike):
        raise TypeError(f"build must be a path, 'builtin:NAME' or None, not {build!r}.")
    return BuildSource(build)

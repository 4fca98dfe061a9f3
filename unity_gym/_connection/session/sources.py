"""Where players come from: a build that we launch, or the Editor, which attaches by itself."""

import os

from unity_gym._connection.process import build_path, is_builtin
from unity_gym._connection.session.endpoints import (
    AttachedEndpoint,
    LaunchedEndpoint,
    PlayerEndpoint,
)
from unity_gym._options import Build, Options


class PlayerSource:
    """Supplies an env's players. With a `build` of None, it waits for Play in the Editor.

    Attributes:
        build: The absolute path or `"builtin:NAME"`. None for players that we do not start.
        can_relaunch: Whether we can start a new player, and so give it a seed.
        controls_graphics: Whether its cameras work only if we start it with graphics.
        default_timeout: For the `timeout` option.
    """

    def __init__(self, build: Build) -> None:
        if not isinstance(build, str | os.PathLike | None):
            raise TypeError(f"build must be a path, 'builtin:NAME' or None, not {build!r}.")
        self.build = None if build is None else os.fspath(build)
        self.can_relaunch = build is not None
        self.controls_graphics = self.can_relaunch and not is_builtin(self.build)
        self.default_timeout = 60.0 if self.can_relaunch else None
        if build is not None and self.controls_graphics:
            self.build = str(build_path(build))  # a relaunch may come after a chdir

    def open(self, options: Options, *, index: int, seed: int, graphics: bool) -> PlayerEndpoint:
        """Listen for one more player, and start it if that is ours to do."""
        if self.build is None:
            return AttachedEndpoint(options, index)
        return LaunchedEndpoint(self.build, options, index, seed, graphics)

    def close(self) -> None:
        """Release what all its players shared."""

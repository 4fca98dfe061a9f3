"""The options that the classes share.

An option's name, type and description are in a `TypedDict`, which every signature unpacks. Its
default and its check are in the class below that, which is all that the other layers see.

`help()` and `docs/reference/options.md` show these descriptions. After changing one, run
`python -m tools.write_options_page`.
"""

import os
from typing import TypeAlias

from unity_gym._options.decoding import DecodingKeywords, DecodingOptions
from unity_gym._options.env import (
    EnvKeywords,
    EnvOptions,
    SceneReset,
    SimulationKeywords,
    check_keywords,
)
from unity_gym._options.player import PlayerKeywords, PlayerOptions

__all__ = [
    "EDITOR",
    "Build",
    "DecodingKeywords",
    "DecodingOptions",
    "EnvKeywords",
    "EnvOptions",
    "Options",
    "PlayerKeywords",
    "PlayerOptions",
    "SceneReset",
    "SimulationKeywords",
    "check_keywords",
]

Build: TypeAlias = str | os.PathLike[str] | None
EDITOR = "editor"  # how a command or a config names the Editor, where Python has None


class Options:
    """A caller's keyword arguments, sorted into their groups."""

    def __init__(self, given: EnvKeywords, default_timeout: float | None) -> None:
        self.player = PlayerOptions(given, default_timeout)
        self.decoding = DecodingOptions(given)
        self.env = EnvOptions(given)

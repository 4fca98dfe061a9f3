"""The player's process: finding a build, starting it, explaining its failures and ending it."""

from unity_gym._player.command import is_builtin
from unity_gym._player.contents import BuildContents, read_contents
from unity_gym._player.diagnosis import Stage
from unity_gym._player.display import XVFB_ADVICE, can_show_graphics
from unity_gym._player.executable import build_path
from unity_gym._player.hints import RUN_IN_BACKGROUND
from unity_gym._player.player import Player
from unity_gym._player.signals import signals_deferred

__all__ = [
    "RUN_IN_BACKGROUND",
    "XVFB_ADVICE",
    "BuildContents",
    "Player",
    "Stage",
    "build_path",
    "can_show_graphics",
    "is_builtin",
    "read_contents",
    "signals_deferred",
]

"""The player's process: finding a build, starting it, explaining its failures and ending it."""

from unity_gym._player.command import is_builtin
from unity_gym._player.diagnosis import Stage
from unity_gym._player.display import XVFB_ADVICE, can_show_graphics
from unity_gym._player.player import Player
from unity_gym._player.signals import signals_deferred

__all__ = [
    "XVFB_ADVICE",
    "Player",
    "Stage",
    "can_show_graphics",
    "is_builtin",
    "signals_deferred",
]

"""The player's process: finding a build, starting it, explaining its failures and ending it."""

from unity_gym._connection.process.build_contents import read_contents
from unity_gym._connection.process.command_line import is_builtin
from unity_gym._connection.process.deferred_signals import signals_deferred
from unity_gym._connection.process.diagnosis import Stage
from unity_gym._connection.process.display import XVFB_ADVICE, can_show_graphics
from unity_gym._connection.process.executable import build_path
from unity_gym._connection.process.hints import RUN_IN_BACKGROUND
from unity_gym._connection.process.player import Player

"""The games that `builtin:NAME` can name."""

from collections.abc import Callable

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.scenes import balance, bridge, doors, gridworld, teams, tictactoe

SCENES: dict[str, Callable[[Academy], None]] = {
    "balance": balance.build,
    "bridge": bridge.build,
    "doors": doors.build,
    "gridworld": gridworld.build,
    "teams": teams.build,
    "tictactoe": tictactoe.build,
}

"""The built-in scenes by env id. The launcher reads this too, so it imports no library."""

from typing import Any

BUILTIN_IDS: dict[str, dict[str, Any]] = {
    "UnityBalance-v0": {"build": "builtin:balance"},
    "UnityBridge-v0": {"build": "builtin:bridge"},
    "UnityDoors-v0": {"build": "builtin:doors"},
    "UnityGridWorld-v0": {"build": "builtin:gridworld"},
    "UnityTeams-v0": {"build": "builtin:teams"},
    "UnityTicTacToe-v0": {"build": "builtin:tictactoe", "expected_agents": 2},
}
BUILTIN_BUILDS = {keywords["build"] for keywords in BUILTIN_IDS.values()}

"""The built-in player: a Python process that behaves like an ML-Agents build. It is not Unity.

It has three parts. `scenes` holds the games. `academy`, `agent` and `sensors` give them the life
cycle of ML-Agents. `communicator`, `side_channels` and `grpc_client` put that on the wire, and
share only the plain values in `messages` with the rest.

A script becomes a player of its own scene by calling `play(build_scene, sys.argv[1:])`.
"""

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.agent import Agent, Group
from unity_gym._builtin.messages import Action, Behavior
from unity_gym._builtin.player import play
from unity_gym._builtin.sensors import CameraSensor, VectorSensor

__all__ = [
    "Academy",
    "Action",
    "Agent",
    "Behavior",
    "CameraSensor",
    "Group",
    "VectorSensor",
    "play",
]

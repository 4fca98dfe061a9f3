"""One player: its handshake, resets, steps and end."""

from unity_gym._simulation.resource import Resource
from unity_gym._simulation.session import Session
from unity_gym._simulation.simulation import Simulation
from unity_gym._simulation.together import await_first_ticks, close_all

__all__ = ["Resource", "Session", "Simulation", "await_first_ticks", "close_all"]

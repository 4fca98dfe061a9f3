"""Drives players and their episodes: reading on, resets, seeds and policies."""

from unity_gym._runner.cycles import CycleRunner, checked_limit
from unity_gym._runner.fleet import Fleet, ResetNeededError
from unity_gym._runner.names import AgentIdentity
from unity_gym._runner.policies import PolicyBatch
from unity_gym._runner.roster import Member, checked_action
from unity_gym._runner.scene import Order, Scene
from unity_gym._runner.single import SingleRunner
from unity_gym._runner.steps import Step
from unity_gym._runner.vector import VectorRunner

__all__ = [
    "AgentIdentity",
    "CycleRunner",
    "Fleet",
    "Member",
    "Order",
    "PolicyBatch",
    "ResetNeededError",
    "Scene",
    "SingleRunner",
    "Step",
    "VectorRunner",
    "checked_action",
    "checked_limit",
]

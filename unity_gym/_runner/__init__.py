"""Drives players and their episodes: reading on, resets, seeds and policies."""

from unity_gym._runner.fleet import Fleet
from unity_gym._runner.policies import PolicyBatch
from unity_gym._runner.scene import Order, Scene
from unity_gym._runner.single import SingleRunner
from unity_gym._runner.steps import Step
from unity_gym._runner.vector import VectorRunner

__all__ = ["Fleet", "Order", "PolicyBatch", "Scene", "SingleRunner", "Step", "VectorRunner"]

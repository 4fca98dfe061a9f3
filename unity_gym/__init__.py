"""Any Unity ML-Agents build as a Gymnasium, PettingZoo or Stable-Baselines3 environment."""

import importlib
from types import ModuleType

from unity_gym import errors, side_channels
from unity_gym._envs import registration as _registration
from unity_gym._envs.aec import UnityAECEnv, env
from unity_gym._envs.parallel import UnityParallelEnv, parallel_env
from unity_gym._envs.single import UnityEnv
from unity_gym._envs.vector import UnityVectorEnv
from unity_gym._runner import AgentIdentity, PolicyBatch
from unity_gym._simulation import Simulation
from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
from unity_gym._ticks import Actions, Records, Tick
from unity_gym._version import __version__

__all__ = [
    "ActionSpec",
    "Actions",
    "AgentIdentity",
    "BehaviorSpec",
    "PolicyBatch",
    "Records",
    "SensorSpec",
    "Simulation",
    "Tick",
    "UnityAECEnv",
    "UnityEnv",
    "UnityParallelEnv",
    "UnityVectorEnv",
    "__version__",
    "env",
    "errors",
    "parallel_env",
    "side_channels",
]

_EXTRAS = ("sb3",)

# A pickle names its class's module, and must still open after private modules have moved.
for _class in (Simulation, UnityEnv, UnityVectorEnv, UnityParallelEnv, UnityAECEnv):
    _class.__module__ = __name__
_registration.register()


def __getattr__(name: str) -> ModuleType:
    """Import an extra when it is first used, so that `unity_gym.sb3` needs no import of its own."""
    if name in _EXTRAS:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

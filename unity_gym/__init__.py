"""Any Unity ML-Agents build as a Gymnasium, PettingZoo or Stable-Baselines3 environment."""

import importlib
from typing import TYPE_CHECKING, Any

from unity_gym import _moved_modules, _registries, errors
from unity_gym._version import __version__

if TYPE_CHECKING:
    from unity_gym import compat as compat
    from unity_gym import demos as demos
    from unity_gym import notebook as notebook
    from unity_gym import onnx as onnx
    from unity_gym import rllib as rllib
    from unity_gym import sb3 as sb3
    from unity_gym import side_channels
    from unity_gym import tianshou as tianshou
    from unity_gym import torchrl as torchrl
    from unity_gym._envs.aec import UnityAECEnv, env
    from unity_gym._envs.asynchronous import UnityAsyncEnv
    from unity_gym._envs.group import UnityGroupEnv
    from unity_gym._envs.ids import register
    from unity_gym._envs.parallel import UnityParallelEnv, parallel_env
    from unity_gym._envs.simulation import Simulation
    from unity_gym._envs.single import UnityEnv
    from unity_gym._envs.vector import UnityVectorEnv
    from unity_gym._runner.batches import AgentBatch, EpisodeEnds, PolicyBatch
    from unity_gym._runner.names import AgentIdentity
    from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
    from unity_gym._ticks import Actions, Records, Tick

__all__ = [
    "ActionSpec",
    "Actions",
    "AgentBatch",
    "AgentIdentity",
    "BehaviorSpec",
    "EpisodeEnds",
    "PolicyBatch",
    "Records",
    "SensorSpec",
    "Simulation",
    "Tick",
    "UnityAECEnv",
    "UnityAsyncEnv",
    "UnityEnv",
    "UnityGroupEnv",
    "UnityParallelEnv",
    "UnityVectorEnv",
    "__version__",
    "env",
    "errors",
    "parallel_env",
    "register",
    "side_channels",
]

_EXTRAS = ("demos", "notebook", "onnx", "rllib", "sb3", "tianshou", "torchrl")
_MODULES = [  # where the names of `__all__` are, lightest first
    *("_specs", "_ticks", "_runner.batches", "_runner.names", "_envs.simulation", "_envs.single"),
    *("_envs.vector", "_envs.asynchronous", "_envs.group", "_envs.parallel", "_envs.aec"),
    "_envs.ids",
]

_registries.register_envs()
_moved_modules.register_moved_modules()

if not TYPE_CHECKING:  # which would then accept any misspelled name

    def __getattr__(name: str) -> Any:
        """Import a name when it is first used. Each built-in player imports this package too."""
        if name in (*_EXTRAS, "compat", "side_channels"):
            return importlib.import_module(f"{__name__}.{name}")
        for path in _MODULES if name in __all__ else ():
            if hasattr(module := importlib.import_module(f"{__name__}.{path}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Any Unity ML-Agents build as a Gymnasium, PettingZoo or Stable-Baselines3 environment."""

import importlib
from typing import TYPE_CHECKING, Any

from unity_gym import _registration, errors
from unity_gym._version import __version__

if TYPE_CHECKING:
    from unity_gym import side_channels
    from unity_gym._envs.aec import UnityAECEnv, env
    from unity_gym._envs.parallel import UnityParallelEnv, parallel_env
    from unity_gym._envs.single import UnityEnv
    from unity_gym._envs.vector import UnityVectorEnv
    from unity_gym._runner import AgentIdentity, PolicyBatch
    from unity_gym._simulation import Simulation
    from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
    from unity_gym._ticks import Actions, Records, Tick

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

_EXTRAS = (
    "demos",
    "notebook",
    "onnx",
    "rllib",
    "sb3",
)
_HOMES = {
    "_envs.aec": ("UnityAECEnv", "env"),
    "_envs.parallel": ("UnityParallelEnv", "parallel_env"),
    "_envs.single": ("UnityEnv",),
    "_envs.vector": ("UnityVectorEnv",),
    "_runner": ("AgentIdentity", "PolicyBatch"),
    "_simulation": ("Simulation",),
    "_specs": ("ActionSpec", "BehaviorSpec", "SensorSpec"),
    "_ticks": ("Actions", "Records", "Tick"),
}

_registration.register()


def __getattr__(name: str) -> Any:
    """Import a name when it is first used. Each built-in player imports this package too."""
    if name in (*_EXTRAS, "side_channels"):
        return importlib.import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Any Unity ML-Agents build as a Gymnasium, PettingZoo or Stable-Baselines3 environment."""

import importlib
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from unity_gym import errors
from unity_gym._envs.registries import register_envs as _register_envs
from unity_gym._version import __version__

if TYPE_CHECKING:
    from unity_gym import cluster as cluster
    from unity_gym import compat as compat
    from unity_gym import demos as demos
    from unity_gym import notebook as notebook
    from unity_gym import onnx as onnx
    from unity_gym import rllib as rllib
    from unity_gym import sb3 as sb3
    from unity_gym import side_channels
    from unity_gym import tianshou as tianshou
    from unity_gym import torchrl as torchrl
    from unity_gym._envs.aec_env import UnityAECEnv, env
    from unity_gym._envs.async_env import UnityAsyncEnv
    from unity_gym._envs.group_env import UnityGroupEnv
    from unity_gym._envs.ids import register
    from unity_gym._envs.parallel_env import UnityParallelEnv, parallel_env
    from unity_gym._envs.simulation import Simulation
    from unity_gym._envs.single_env import UnityEnv
    from unity_gym._envs.vector_env import UnityVectorEnv
    from unity_gym._results.evaluation import evaluate
    from unity_gym._results.run import Run
    from unity_gym._results.scores import Scores
    from unity_gym._runner.collectors.agent_names import AgentIdentity
    from unity_gym._spaces.batches import AgentBatch, EpisodeEnds, PolicyBatch
    from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
    from unity_gym._ticks import Actions, Records, Tick
    from unity_gym._train.api import train

__all__ = [
    "ActionSpec",
    "Actions",
    "AgentBatch",
    "AgentIdentity",
    "BehaviorSpec",
    "EpisodeEnds",
    "PolicyBatch",
    "Records",
    "Run",
    "Scores",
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
    "evaluate",
    "parallel_env",
    "register",
    "side_channels",
    "train",
]

# Where those names are looked for, in order. The last two import PettingZoo, which is slow.
_MODULES = (
    *("_specs", "_ticks", "_spaces.batches", "_runner.collectors.agent_names", "_envs.simulation"),
    *("_envs.single_env", "_envs.vector_env", "_envs.async_env", "_envs.group_env", "_envs.ids"),
    *("_results.evaluation", "_train.api"),
    *("_envs.parallel_env", "_envs.aec_env"),
)

_register_envs()

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelled name

    def __getattr__(name: str) -> Any:
        """Import a name when it is first used. Each built-in player imports this package too."""
        if name.isidentifier() and name[0] != "_" and find_spec(f"{__name__}.{name}"):
            return importlib.import_module(f"{__name__}.{name}")
        for path in _MODULES if name in __all__ else ():
            if hasattr(module := importlib.import_module(f"{__name__}.{path}"), name):
                globals()[name] = getattr(module, name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

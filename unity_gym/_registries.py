"""Makes the package known to other code: its envs to `make`, and its former modules to `pickle`."""

import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

import gymnasium

# Pickles of release 0.1 name these private modules and classes. Each maps to where it is today.
_MOVED_MODULES = {
    "_spaces.formats": {"Format": "_spaces.behaviors:BehaviorSpaces"},
    "side_channels._channel": {"SideChannel": "side_channels:SideChannel"},
    "side_channels._raw_bytes": {"RawBytesChannel": "side_channels:RawBytesChannel"},
    "side_channels._float_properties": {
        "FloatPropertiesChannel": "side_channels:FloatPropertiesChannel"
    },
}


def register_envs() -> None:
    """Register `Unity-v0` for Gymnasium's `make` and `make_vec`, and for PettingZoo's `make`."""
    gymnasium.register(
        "Unity-v0",
        entry_point="unity_gym:UnityEnv",
        vector_entry_point="unity_gym._envs.make_vec:vector_env_of_size",
    )
    try:
        import pettingzoo
    except FileNotFoundError:  # It reads its own source files, which a packed app lacks.
        return
    if hasattr(pettingzoo, "register"):  # older releases have no registry
        # PettingZoo does not read the module before a colon, so Gymnasium's id is a name there.
        for name in ("Unity-v0", "unity_gym/Unity-v0", "unity_gym:Unity-v0"):
            pettingzoo.register("aec", name, "unity_gym:UnityAECEnv")
            pettingzoo.register("parallel", name, "unity_gym:UnityParallelEnv")


def register_moved_modules() -> None:
    """Let `pickle` import modules that no longer exist."""
    for path, classes in _MOVED_MODULES.items():
        module = sys.modules[f"unity_gym.{path}"] = ModuleType(f"unity_gym.{path}")
        vars(module)["__getattr__"] = partial(_moved_class, classes)


def _moved_class(classes: dict[str, str], name: str) -> Any:
    if name not in classes:
        raise AttributeError(name)
    path, _, new_name = classes[name].partition(":")
    return getattr(importlib.import_module(f"unity_gym.{path}"), new_name)

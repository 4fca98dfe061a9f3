"""Lets `pickle` find the classes of private modules that have moved since a release."""

import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

# Pickles of release 0.1 name these private modules and classes. Each maps to where it is today.
_MOVED_MODULES = {
    "_spaces.formats": {"Format": "_spaces.behaviors:BehaviorSpaces"},
    "side_channels._channel": {"SideChannel": "side_channels:SideChannel"},
    "side_channels._raw_bytes": {"RawBytesChannel": "side_channels:RawBytesChannel"},
    "side_channels._float_properties": {
        "FloatPropertiesChannel": "side_channels:FloatPropertiesChannel"
    },
}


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

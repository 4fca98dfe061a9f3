"""The APIs of Unity's own clients, for code that was written for them.

Put `unity_gym.compat.` before `mlagents_envs`, `gym_unity` or `unityagents` in your imports, or
call `install()` before them. `docs/guides/migrating.md` lists what differs.
"""

import sys
from types import ModuleType

from unity_gym.compat import gym_unity, mlagents_envs, unityagents

__all__ = ["gym_unity", "install", "mlagents_envs", "unityagents"]

# Unity's clients have many small modules. Here, several of their names point to one module.
_ALIASES = {
    "gym_unity.envs": gym_unity,
    "mlagents_envs.envs": gym_unity,
    "mlagents_envs.envs.unity_gym_env": gym_unity,
    **{f"unityagents.{name}": unityagents for name in ("brain", "environment", "exception")},
    **{
        f"mlagents_envs.side_channel.{name}": mlagents_envs.side_channel
        for name in (
            *("engine_configuration_channel", "environment_parameters_channel"),
            *("float_properties_channel", "incoming_message", "outgoing_message"),
            *("raw_bytes_channel", "side_channel", "stats_side_channel"),
        )
    },
}


def install() -> None:
    """Make `import mlagents_envs`, `import gym_unity` and `import unityagents` load this package.

    It affects only this process, and writes no file. Calling it again does nothing.

    Raises:
        ImportError: If one of the real packages is already imported. Nothing is changed then.
    """
    ours = {
        short: module
        for name, module in list(sys.modules.items())
        if (short := name.removeprefix(f"{__name__}.")) != name and not short.startswith("_")
    }
    for name, module in ours.items():
        if sys.modules.get(name) not in (None, module):
            raise ImportError(
                f"{name} is already imported, so it cannot be replaced. Call "
                "unity_gym.compat.install() before anything imports it. In a notebook, restart "
                "the kernel first."
            )
    sys.modules.update(ours)


def _add_alias(path: str, module: ModuleType) -> None:
    parent, _, name = f"{__name__}.{path}".rpartition(".")
    sys.modules[f"{parent}.{name}"] = module
    setattr(sys.modules[parent], name, module)


for _path, _module in _ALIASES.items():
    _add_alias(_path, _module)

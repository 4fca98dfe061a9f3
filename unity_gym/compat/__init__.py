"""The APIs of Unity's own clients, for code that was written for them.

Put `unity_gym.compat.` before `mlagents_envs`, `gym_unity` or `unityagents` in your imports, or
call `install()` before them. `docs/guides/migrating.md` lists what differs.
"""

import importlib
import sys
from types import ModuleType

from unity_gym.compat import gym_unity, mlagents_envs, unityagents
from unity_gym.compat.mlagents_envs import envs as _envs

__all__ = ["gym_unity", "install", "mlagents_envs", "unityagents"]

_WRAPPERS = ("unity_aec_env", "unity_gym_env", "unity_parallel_env", "unity_pettingzoo_base_env")
# Unity's clients have many small modules. Here, several of their names point to one module.
_ALIASES = {
    "gym_unity.envs": gym_unity,
    **{f"mlagents_envs.envs.{name}": _envs for name in _WRAPPERS},
    "mlagents_envs.registry.unity_env_registry": mlagents_envs.registry,
    **{f"unityagents.{name}": unityagents for name in ("brain", "environment", "exception")},
    **{
        f"mlagents_envs.side_channel.{name}": mlagents_envs.side_channel
        for name in (
            *("engine_configuration_channel", "environment_parameters_channel"),
            *("float_properties_channel", "incoming_message", "outgoing_message"),
            *("raw_bytes_channel", "side_channel", "side_channel_manager", "stats_side_channel"),
        )
    },
}


def install(gymnasium: bool = False) -> None:
    """Make `import mlagents_envs`, `import gym_unity` and `import unityagents` load this package.

    It affects only this process, and writes no file. It may be called again.

    Args:
        gymnasium: Whether `mlagents_envs.envs` has the wrappers of ML-Agents 4.1, for Gymnasium and
            today's PettingZoo. Otherwise it has those of `mlagents-envs` 1.1, for old Gym.

    Raises:
        ImportError: If one of the real packages is already imported. Nothing is changed then.
    """
    ours = {
        short: module
        for name, module in list(sys.modules.items())
        if (short := name.removeprefix(f"{__name__}.")) != name and not short.startswith("_")
    }
    for name, module in ours.items():
        if not getattr(sys.modules.get(name) or module, "__name__", "").startswith(__name__):
            raise ImportError(
                f"{name} is already imported, so it cannot be replaced. Call "
                "unity_gym.compat.install() before anything imports it. In a notebook, restart "
                "the kernel first."
            )
    wrappers: ModuleType = _envs
    if gymnasium:
        wrappers = importlib.import_module(f"{__name__}._gymnasium_envs")
        vars(wrappers).update(dict.fromkeys(_WRAPPERS, wrappers))
    sys.modules.update({name: wrappers if own is _envs else own for name, own in ours.items()})
    vars(mlagents_envs)["envs"] = wrappers


def _add_alias(path: str, module: ModuleType) -> None:
    parent, _, name = f"{__name__}.{path}".rpartition(".")
    sys.modules[f"{parent}.{name}"] = module
    setattr(sys.modules[parent], name, module)


for _path, _module in _ALIASES.items():
    _add_alias(_path, _module)

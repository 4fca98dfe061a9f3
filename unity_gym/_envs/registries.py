"""Registers env ids with Gymnasium and PettingZoo, in this process and in its children."""

import json
import os
import warnings
from typing import Any

import gymnasium
from gymnasium.envs.registration import parse_env_id

BUILTIN_IDS: dict[str, dict[str, Any]] = {
    "UnityBalance-v0": {"build": "builtin:balance"},
    "UnityBridge-v0": {"build": "builtin:bridge"},
    "UnityDoors-v0": {"build": "builtin:doors"},
    "UnityGridWorld-v0": {"build": "builtin:gridworld"},
    "UnityTeams-v0": {"build": "builtin:teams"},
    "UnityTicTacToe-v0": {"build": "builtin:tictactoe", "expected_agents": 2},
}
_MAKERS = "unity_gym._envs.ids"
_SHARED_IDS = "UNITY_GYM_IDS"  # the variable in which a process leaves its ids to its children
_MOST_SHARED_CHARACTERS = 30_000  # Windows has room for 32,767
_inherited_ids: set[str] = set()


def register_envs() -> None:
    """Register `Unity-v0`, the built-in scenes, and the ids of the parent process."""
    add_id("Unity-v0", {})
    gymnasium.register("UnityVec-v0", "unity_gym.sb3._zoo:VecEnvArguments")
    for name, keywords in BUILTIN_IDS.items():
        add_id(name, keywords)
    for name, shared in _shared_ids().items():
        if name not in gymnasium.registry:
            add_id(name, shared)
            _inherited_ids.add(name)


def add_id(name: str, keywords: dict[str, Any]) -> None:
    """Register an id for Gymnasium's `make` and `make_vec`, and for PettingZoo's `make`."""
    with warnings.catch_warnings():
        if name in _inherited_ids:  # a worker runs its parent's `register` again
            warnings.filterwarnings("ignore", ".*Overriding environment")
        gymnasium.register(
            name, f"{_MAKERS}:single", vector_entry_point=f"{_MAKERS}:vector", kwargs=keywords
        )
        _add_to_pettingzoo(name, keywords)


def _add_to_pettingzoo(name: str, keywords: dict[str, Any]) -> None:
    try:
        import pettingzoo
    except FileNotFoundError:  # It reads its own source files, which a packed app lacks.
        return
    if hasattr(pettingzoo, "register"):  # older releases have no registry
        # PettingZoo does not read the module before a colon, so Gymnasium's id is a name there.
        for prefix in ("",) if "/" in name else ("", "unity_gym/", "unity_gym:"):
            pettingzoo.register("aec", prefix + name, f"{_MAKERS}:aec", kwargs=keywords)
            pettingzoo.register("parallel", prefix + name, f"{_MAKERS}:parallel", kwargs=keywords)


def share_id(name: str, keywords: dict[str, Any]) -> None:
    """Leave an id to the processes that start later, if JSON can hold its keywords."""
    ids = _shared_ids()
    ids.pop(name, None)
    try:
        text = json.dumps({**ids, name: keywords})
    except TypeError:
        text = json.dumps(ids)
    os.environ[_SHARED_IDS] = text if len(text) <= _MOST_SHARED_CHARACTERS else json.dumps(ids)


def _shared_ids() -> dict[str, dict[str, Any]]:
    """A variable that we did not write must not keep the package from being imported."""
    try:
        ids = dict(json.loads(os.environ.get(_SHARED_IDS) or "{}"))
        for name in ids:
            parse_env_id(name)
        return {name: dict(keywords) for name, keywords in ids.items()}
    except (ValueError, TypeError, RecursionError, gymnasium.error.Error):
        warnings.warn(f"{_SHARED_IDS} is malformed, so its env ids are left out.", stacklevel=1)
        return {}

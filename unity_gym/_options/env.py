"""The options that say which agents an env controls, and the check for unknown options."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from unity_gym._checks import (
    checked_choice,
    checked_integer,
    listed,
    optional_integer,
)
from unity_gym._options.decoding import DecodingKeywords
from unity_gym._options.player import PlayerKeywords
from unity_gym._reporting import did_you_mean

SceneReset: TypeAlias = Literal["when_needed", "always", "relaunch"]

_VECTOR_ENVS = "UnityVectorEnv, UnityGroupEnv, sb3.UnityVecEnv"
_PETTINGZOO_ENVS = "UnityParallelEnv, UnityAECEnv"
_CLASSES_WITH_ARGUMENT = {
    "num_processes": f"UnityAsyncEnv (for any scene), {_VECTOR_ENVS}",
    "min_players": "UnityAsyncEnv",
    "idle": _VECTOR_ENVS,
    "autoreset_mode": "UnityVectorEnv",
    "max_members": "UnityGroupEnv",
    **dict.fromkeys(("respawn", "max_cycles", "max_silent_ticks"), _PETTINGZOO_ENVS),
}


class SimulationKeywords(PlayerKeywords, DecodingKeywords):
    """The options of `Simulation`."""


class EnvKeywords(SimulationKeywords, total=False):
    """The options of every env. They add which agents the caller controls, and in what form.

    Attributes:
        behavior: The behaviors that your code controls: a name or a list of names. `"Striker"`
            selects all teams of that behavior, and `"Striker?team=1"` selects one. In single and
            vector envs, they must all have the same spaces. If they do not, a `SceneError` lists
            the choices. Default: all.
        policies: A dict from behavior names to policies, for the agents that your code does not
            control. A policy is a function that takes a `PolicyBatch` and returns actions. Default:
            the no-op, which is zeros and the first allowed choice of each branch.
        expected_agents: How many controlled agents to wait for in each player. Without it, a vector
            env counts the agents by stepping the game at the start. Default: the agents that are
            found.
        flatten_observations: Whether to join all sensors into one float32 Box. Pixels are scaled to
            the range 0 to 1. Default: `False`, unless the class says otherwise.
        flatten_branches: Whether to join all discrete branches into one Discrete, with masks to
            match. The last branch varies fastest. Default: `False`.
        mask_format: The form of `info["action_mask"]`. `"sample"` is the form that
            `action_space.sample` takes, and `"flat"` is one array. A vector env always has a
            flat mask there. `"observation"` also puts the mask in the observation. It works in
            `UnityEnv`, `UnityVectorEnv` and the PettingZoo envs. Default: `"sample"`.
        scene_reset: What `reset()` does. `"when_needed"` resets the scene, unless Unity has already
            started new episodes. `"always"` resets it every time. `"relaunch"` is like
            `"when_needed"`, but starts a new player instead of resetting the scene. Default:
            `"when_needed"`.
        relaunch_on_seed: Whether `reset(seed=...)` may start a new player. Unity accepts a seed
            only when it starts. Default: `True`.
        max_restarts: How many times in total the env replaces a player that has crashed or stopped
            answering. Default: 0.
    """

    behavior: str | Sequence[str] | None
    policies: Mapping[str, Callable[[Any], Any]]
    expected_agents: int | None
    flatten_observations: bool | None
    flatten_branches: bool
    mask_format: Literal["sample", "flat", "observation"]
    scene_reset: SceneReset
    relaunch_on_seed: bool
    max_restarts: int


class EnvOptions:
    """What `EnvKeywords` adds, checked and with its defaults."""

    def __init__(self, given: EnvKeywords) -> None:
        self.behavior = listed("behavior", given.get("behavior"), str)
        self.policies = given.get("policies") or {}
        if not isinstance(self.policies, Mapping) or not all(map(callable, self.policies.values())):
            raise TypeError(
                "policies must map behavior names to functions. Each takes a PolicyBatch and "
                "returns actions."
            )
        self.expected_agents = optional_integer("expected_agents", given.get("expected_agents"), 1)
        flat = given.get("flatten_observations")
        self.flatten_observations = checked_choice("flatten_observations", flat, None, True, False)
        self.has_chosen_camera_type = given.get("uint8_cameras") is not None
        joined = given.get("flatten_branches", False)
        self.flatten_branches = checked_choice("flatten_branches", joined, True, False)
        mask_format = given.get("mask_format", "sample")
        self.mask_format = checked_choice(
            "mask_format", mask_format, "sample", "flat", "observation"
        )
        self.scene_reset: SceneReset = given.get("scene_reset", "when_needed")
        checked_choice("scene_reset", self.scene_reset, "when_needed", "always", "relaunch")
        relaunch = given.get("relaunch_on_seed", True)
        self.relaunch_on_seed = checked_choice("relaunch_on_seed", relaunch, True, False)
        self.max_restarts = checked_integer("max_restarts", given.get("max_restarts", 0), 0)


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    """Raise `TypeError` for an unknown name, with the classes that take it or a similar name."""
    for name in given:
        if name in known:
            continue
        if name in _CLASSES_WITH_ARGUMENT:
            advice = f"These classes take it: {_CLASSES_WITH_ARGUMENT[name]}."
        elif name in EnvKeywords.__annotations__:
            advice = "The env classes take it, such as UnityAsyncEnv."
        else:
            advice = did_you_mean(name, known).lstrip()
            advice = advice or f"The options are {', '.join(sorted(known))}."
        raise TypeError(f"Unknown option {name!r}. {advice}")

"""Turns an env of unity_gym into a TorchRL env. It needs the torchrl extra."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, Wrapper, spaces
from gymnasium.vector import VectorWrapper
from gymnasium.vector.utils import create_empty_array
from pettingzoo import ParallelEnv

from unity_gym._envs.aec_env import UnityAECEnv
from unity_gym._envs.interface import EnvInterface, row_of, step_info
from unity_gym._envs.parallel_env import UnityParallelEnv
from unity_gym._envs.single_env import UnityEnv
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._spaces import ActionFormat
from unity_gym.errors import SceneError

try:
    import torch
    from torchrl.data import Binary
    from torchrl.envs import (
        ActionMask,
        EnvBase,
        GymWrapper,
        PettingZooWrapper,
        TransformedEnv,
        default_info_dict_reader,
    )
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"unity_gym.torchrl needs the torchrl extra ({error}): pip install torchrl"
    ) from error

__all__ = ["wrap"]


def wrap(
    env: UnityEnv | UnityVectorEnv | UnityParallelEnv | UnityAECEnv, **options: Any
) -> EnvBase:
    """Wrap an env in TorchRL's `GymWrapper` or `PettingZooWrapper`.

    Discrete actions are indices, and their mask is under the key `"action_mask"`. A vector env has
    no mask. For hybrid actions in a PettingZoo env, the key is `("info", "discrete_mask")`.

    A PettingZoo env is done when the episodes of all its agents have ended. An agent's `"mask"` is
    true in the steps in which its action is used. Its observation is zeros before its first
    decision and after its final observation. After its episode ends, it keeps its `terminated` and
    `truncated` flags.

    Args:
        env: The env, with no wrapper around it.
        **options: Keyword arguments for TorchRL's wrapper.

    Returns:
        The TorchRL env. Closing it closes `env`.

    Raises:
        TypeError: `env` is of another class, or is already wrapped.
    """
    if isinstance(env, UnityParallelEnv | UnityAECEnv):
        view = _EveryAgent(env, keeps_state=options.get("return_state", False))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "PettingZoo in TorchRL is tested using")
            return _PettingZooWrapper(view, use_mask=True, done_on_any=False, **options)
    if isinstance(env, UnityVectorEnv):
        has_dict = isinstance(env.single_observation_space, spaces.Dict)
        rows = _FinalSensors(env) if has_dict else env
        return GymWrapper(rows, categorical_action_encoding=True, **options)
    if isinstance(env, UnityEnv):
        return _single(env, options)
    raise TypeError(
        f"wrap takes a UnityEnv, UnityVectorEnv, UnityParallelEnv or UnityAECEnv, not "
        f"{type(env).__name__}. For an env that is wrapped already, use TorchRL's own wrappers."
    )


def _single(env: UnityEnv, options: Mapping[str, Any]) -> EnvBase:
    actions = EnvInterface(env).agent_info().spaces.actions
    wrapped = GymWrapper(_ShapedMask(env), categorical_action_encoding=True, **options)
    if not actions.spec.branches:
        return wrapped
    shape = _mask_shape(actions)
    spec = Binary(shape[-1], shape, dtype=torch.bool)
    wrapped.set_info_dict_reader(default_info_dict_reader(["action_mask"], [spec]))
    return wrapped if actions.spec.continuous else TransformedEnv(wrapped, ActionMask())


def _mask_shape(actions: ActionFormat) -> tuple[int, ...]:
    """Return TorchRL's shape for a mask: a row for each branch if they are equal, or else flat."""
    if isinstance(actions.space, spaces.MultiDiscrete) and len(set(actions.space.nvec)) == 1:
        return len(actions.space.nvec), int(actions.space.nvec[0])
    return actions.all_allowed_mask.shape


def _with_shaped_mask(info: dict[str, Any], actions: ActionFormat) -> dict[str, Any]:
    if (mask := info.get("action_mask")) is None:
        return info
    mask = mask["discrete"] if isinstance(mask, dict) else mask
    flat = np.concatenate(mask) if isinstance(mask, tuple) else mask
    return info | {"action_mask": flat.reshape(_mask_shape(actions)).astype(np.bool_)}


class _ShapedMask(Wrapper[Any, Any, Any, Any]):
    """One agent, with its mask as TorchRL takes it."""

    def __init__(self, env: UnityEnv) -> None:
        super().__init__(env)
        self._actions = EnvInterface(env).agent_info().spaces.actions

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, _with_shaped_mask(info, self._actions)

    def step(self, action: Any) -> Any:
        *result, info = self.env.step(action)
        return *result, _with_shaped_mask(info, self._actions)


class _FinalSensors(VectorWrapper):
    """Copies a Dict's final observations to `final_info`, the only place where TorchRL looks."""

    def __init__(self, env: UnityVectorEnv) -> None:
        super().__init__(env)
        self.autoreset_mode = env.autoreset_mode

    def step(self, actions: Any) -> Any:
        observations, *result, info = self.env.step(actions)
        if "final_obs" in info:
            finals = {key: np.zeros_like(sensor) for key, sensor in observations.items()}
            for row in np.flatnonzero(info["_final_obs"]):
                for key, sensor in finals.items():
                    sensor[row] = info["final_obs"][row][key]
            info["final_info"] |= finals
        return observations, *result, info


class _Entry(NamedTuple):
    """One agent's part of a step."""

    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class _EveryAgent(ParallelEnv[str, Any, Any]):
    """Either PettingZoo env with every possible agent in every dict, as TorchRL needs them.

    `agents` lists only those whose actions count, since TorchRL makes its `"mask"` of that.
    """

    def __init__(self, env: UnityParallelEnv | UnityAECEnv, *, keeps_state: bool) -> None:
        self._env, self._keeps_state = env, keeps_state
        self.metadata, self.agents = env.metadata, []
        self.possible_agents = list(env.possible_agents)
        info_of = EnvInterface(env).agent_info
        self._actions = {name: info_of(name).spaces.actions for name in env.possible_agents}
        self._end_flags: dict[str, tuple[bool, bool]] = {}  # terminated and truncated

    def observation_space(self, agent: str) -> Space[Any]:
        return self._env.observation_space(agent)

    def action_space(self, agent: str) -> Space[Any]:
        return self._env.action_space(agent)

    def state(self) -> Any:
        return self._state

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._end_flags = {}
        if isinstance(self._env, UnityAECEnv):
            self._env.reset(seed, options)
            entries = _entries_of_turn(self._env)
        else:
            seen, infos = self._env.reset(seed, options)
            entries = {name: _Entry(seen[name], 0.0, False, False, infos[name]) for name in seen}
        observations, *_, infos = self._complete(entries)
        return observations, infos

    def step(self, actions: dict[str, Any]) -> Any:
        if isinstance(self._env, UnityAECEnv):
            self._env.step(actions[self._env.agent_selection])
            return self._complete(_entries_of_turn(self._env))
        dicts: tuple[dict[str, Any], ...] = self._env.step(actions)
        return self._complete({name: _Entry(*(each[name] for each in dicts)) for name in dicts[0]})

    def _complete(self, entries: dict[str, _Entry]) -> tuple[dict[str, Any], ...]:
        env = self._env
        if others := [name for name in entries if name not in self._actions]:
            raise SceneError(
                f"TorchRL has no place for {others}, which came after {self.possible_agents}. "
                "Make the env with expected_agents set to the number of all the agents that you "
                'control, and with respawn="wait".'
            )
        if self._keeps_state:
            self._state = env.state()  # now, before an AEC env removes the agents that have ended
        for name, entry in entries.items():
            if entry.terminated or entry.truncated:
                self._end_flags[name] = entry.terminated, entry.truncated
        if isinstance(env, UnityAECEnv):
            while env.agents and env.agent_selection in self._end_flags:
                env.step(None)
            self.agents = [env.agent_selection] if env.agents else []
        else:
            self.agents = [name for name in env.agents if entries[name].info["deciding"]]
        whole = {}
        for name, actions in self._actions.items():
            entry = entries.get(name) or self._absent(name)
            info = _with_shaped_mask(entry.info, actions)
            if actions.is_dict:  # TorchRL would try to apply the mask, and fail on a Dict
                info["discrete_mask"] = info.pop("action_mask")
            whole[name] = entry._replace(info=info)
        return tuple(
            dict(zip(whole, part, strict=True)) for part in zip(*whole.values(), strict=True)
        )

    def _absent(self, name: str) -> _Entry:
        actions = self._actions[name]
        return _Entry(
            row_of(create_empty_array(self.observation_space(name)), 0),
            0.0,
            # An agent that never appeared must end with the others, or TorchRL would keep stepping.
            *self._end_flags.get(name, (not self.agents, False)),
            step_info(actions, "flat", actions.all_allowed_mask, 0.0, False, False),
        )


def _entries_of_turn(env: UnityAECEnv) -> dict[str, _Entry]:
    columns: list[dict[str, Any]] = [env.rewards, env.terminations, env.truncations, env.infos]
    return {
        name: _Entry(env.observe(name), *(column[name] for column in columns))
        for name in env.agents
    }


class _PettingZooWrapper(PettingZooWrapper):
    """Calls an episode truncated if any agent was. TorchRL would set neither flag for a mix."""

    def _step(self, tensordict: Any) -> Any:
        result = super()._step(tensordict)
        return result.set("truncated", result["done"] & ~result["terminated"])

"""The RLlib multi-agent env, and functions that map agents to policies. It needs the extra."""

import itertools
import re
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from gymnasium import Space, spaces

from unity_gym._checks import checked_integer, optional_integer
from unity_gym._envs.interface import AgentState, player_seed, random_chooser
from unity_gym._envs.named_env import NamedEnv
from unity_gym._envs.option_help import shows_options
from unity_gym._options import EnvKeywords
from unity_gym._spaces import ObservationFormat
from unity_gym.errors import SceneError

try:
    from ray.rllib.env.multi_agent_env import MultiAgentEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'unity_gym.rllib needs the rllib extra ({error}): pip install "ray[rllib]" torch'
    ) from error

__all__ = ["UnityMultiAgentEnv", "policy_per_behavior", "policy_per_team"]

# RLlib gives every copy on a worker vector_index 0, so the open envs of a process number them.
_open_envs: WeakValueDictionary[tuple[int, int], "UnityMultiAgentEnv"] = WeakValueDictionary()


@shows_options(EnvKeywords)
class UnityMultiAgentEnv(NamedEnv, MultiAgentEnv):
    """An RLlib `MultiAgentEnv` that runs one player.

    A step holds only the agents that request a decision or whose episodes end.

    RLlib needs to know all agents and spaces at the start. So the constructor plays some steps with
    random allowed actions, to find the behaviors and teams. `possible_agents` has a name for every
    slot in each of them. The first `reset()` then starts the player again.

    Args:
        config: A dict with `"build"`, and with any arguments of `UnityParallelEnv` except
            `respawn`. `"census_steps"` is the number of random steps (default 100). `"max_agents"`
            is the number of slots to name (default: twice the number found). `"mask_format"` is
            `"flat"` by default, and `"relaunch_on_seed"` is false. Each worker and each copy of the
            env derives its own `"seed"` and `"port"` from the given ones.

    Raises:
        TypeError: The config has no `"build"`, or has an unknown option.
        LaunchError: The build could not be found or started.
    """

    _indices = (0, 0)  # of the worker, and of this copy on it

    def __init__(self, config: Mapping[str, Any]) -> None:
        options = {"mask_format": "flat", **config}
        if "build" not in options:
            raise TypeError('The config needs a build: env_config={"build": "path/to/Game"}.')
        if options.pop("respawn", "wait") != "wait":
            raise ValueError('RLlib needs a fixed set of names, so respawn can only be "wait".')
        steps = checked_integer("census_steps", options.pop("census_steps", 100), 0)
        slots = optional_integer("max_agents", options.pop("max_agents", None), 1)
        self._indices = worker, copy = _free_indices(config)
        if options.get("seed") is not None:
            options["seed"] = player_seed(checked_integer("seed", options["seed"], 0), worker, copy)
        if options.get("port") is not None:
            workers = 1 + (getattr(config, "num_workers", None) or worker)
            options["port"] = checked_integer("port", options["port"], 1) + copy * workers + worker
        self._relaunches_on_seed = options.pop("relaunch_on_seed", False)
        NamedEnv.__init__(self, **options)
        try:
            self._play_at_random(steps)
        except BaseException:
            self.close()
            raise
        self._name_slots(slots)
        # RESET undoes only what the game chooses to, so the first reset replaces this player.
        pool = self._pool
        self._next_seed = pool.drivers[0].settings.seed if pool.source.can_relaunch else None
        MultiAgentEnv.__init__(self)
        _open_envs[self._indices] = self

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[Any, Any]]:
        """Start new episodes.

        Args:
            seed: Ignored, unless the config has `"relaunch_on_seed": True`. RLlib passes a seed to
                many resets, and its check passes the same seed to every env.
            options: `{"parameters": {...}}` sets environment parameters before the reset.

        Returns:
            The observations and the infos, by name, of the agents that request a decision.

        Raises:
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        if seed is not None and self._relaunches_on_seed:
            self._next_seed = player_seed(seed, *self._indices)
        states = [state for state in self._reset(self._next_seed, options) if state.deciding]
        self._next_seed = None
        self.agents = [state.name for state in states]
        return self._observations(states), self._infos(states)

    def step(self, action_dict: Mapping[Any, Any]) -> tuple[Any, Any, Any, Any, Any]:
        """Send the actions, and wait until an agent requests a decision or all have ended.

        Args:
            action_dict: An action for each agent that requested a decision, by name.

        Returns:
            `(observations, rewards, terminateds, truncateds, infos)`, each a dict by name. They
            hold only the agents that request a decision or whose episodes have ended.

        Raises:
            ValueError: An action is missing or invalid. Nothing is sent.
            SceneError: An agent appeared that is not in `possible_agents`.
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        states = {state.name: state for state in self._step(action_dict)}
        known = [name for name in self.agents if name in states]
        # For RLlib, play is over once the agents that it knows have ended, whoever joins then.
        is_over = all(states[name].has_ended for name in known)
        deciding = [name for name, state in states.items() if state.deciding and not is_over]
        self.agents = list(dict.fromkeys(known + deciding))  # RLlib needs the ended agents too
        shown = [states[n] for n in self.agents if states[n].has_ended or states[n].deciding]
        is_truncated = is_over and any(state.truncated for state in shown)
        return (
            self._observations(shown),
            {state.name: state.reward for state in shown},
            {state.name: state.terminated for state in shown}
            | {"__all__": is_over and not is_truncated},
            {state.name: state.truncated for state in shown} | {"__all__": is_truncated},
            self._infos(shown),
        )

    def close(self) -> None:
        """Stop the player. Calling it again does nothing."""
        if _open_envs.get(self._indices) is self:
            del _open_envs[self._indices]
        super().close()

    def _play_at_random(self, steps: int) -> None:
        """Give names to the behaviors and teams that come late. Discovery ends before they do."""
        choose = random_chooser(0)
        for step in range(steps):
            if step == 0 or not self._collector.live:
                self._reset(None, None)
            self._step(self._choose_actions(choose))
        self.pop_stats()

    def _name_slots(self, slots: int | None) -> None:
        met = self._names.in_order
        slots = slots or 2 * (1 + max(self.describe(name).slot for name in met))
        self._formats: dict[str, ObservationFormat] = {}
        self.action_spaces: dict[Any, Space[Any]] = {}
        for prefix, example in {_prefix_of(name): name for name in met}.items():
            names, own = [f"{prefix}_{slot}" for slot in range(slots)], self._agent_info(example)
            observations = own.spaces.observations
            # Only RLlib gets these spaces. The functions in `policies` keep the usual ones.
            if self._pool.options.env.flatten_observations is None:
                observations = _for_stock_encoders(observations)
            self._formats |= dict.fromkeys(names, observations)
            self.action_spaces |= dict.fromkeys(names, own.spaces.actions.space)
        self.observation_spaces = {name: each.space for name, each in self._formats.items()}
        self.possible_agents = list(self.action_spaces)

    def _observations(self, states: list[AgentState]) -> dict[str, Any]:
        for state in states:
            if state.name not in self._formats:
                raise SceneError(
                    f"{state.name!r} is not in possible_agents, which RLlib has fixed. If the "
                    "number in its name is too high, raise max_agents in the config. If its "
                    "behavior or team is new, raise census_steps."
                )
        return {state.name: self._formats[state.name].single(state.observation) for state in states}


def policy_per_team(agent: str, episode: object = None, **_: object) -> str:
    """A `policy_mapping_fn` with one policy for each team of each behavior.

    Args:
        agent: The agent's name.
        episode: Ignored. RLlib passes it.
        **_: Ignored.

    Returns:
        The policy's name, such as `Soccer_team1` for `Soccer_team1_3`, and `Walker` for `Walker_3`.
    """
    return re.sub(r'[<>:"/\\|?]', "_", _prefix_of(agent))  # RLlib makes a folder of a policy's name


def policy_per_behavior(agent: str, episode: object = None, **_: object) -> str:
    """A `policy_mapping_fn` with one policy for each behavior, which all its teams share.

    Args:
        agent: The agent's name.
        episode: Ignored. RLlib passes it.
        **_: Ignored.

    Returns:
        The policy's name, such as `Soccer` for `Soccer_team1_3`, and `Walker` for `Walker_3`.
    """
    return re.sub(r"_team-?\d+$", "", policy_per_team(agent))


def _prefix_of(agent: str) -> str:
    return agent.rpartition("_")[0]


def _for_stock_encoders(observations: ObservationFormat) -> ObservationFormat:
    """RLlib's encoders take one Box of floats: a vector, or an image."""
    sensors = observations.sensors
    if any(sensor.dtype == np.uint8 for sensor in sensors):
        return ObservationFormat(sensors, as_floats=sensors) if len(sensors) == 1 else observations
    vector = ObservationFormat(sensors, flatten=True)
    # Stored checkpoints expect no bounds, even for a one-hot state.
    vector.space = spaces.Box(-np.inf, np.inf, vector.space.shape, np.float32)
    return vector


def _free_indices(config: Mapping[str, Any]) -> tuple[int, int]:
    """Return the worker's number and the copy's. A plain dict is always the first of both."""
    if not hasattr(config, "worker_index"):
        return 0, 0
    worker, first = config.worker_index or 0, getattr(config, "vector_index", 0)
    return worker, next(i for i in itertools.count(first) if (worker, i) not in _open_envs)

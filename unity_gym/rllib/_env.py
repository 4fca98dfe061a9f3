"""The RLlib multi-agent env."""

import itertools
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

from gymnasium import Space

from unity_gym._envs.base import AgentInfo, BaseEnv, Chooser
from unity_gym._envs.parallel import UnityParallelEnv
from unity_gym._options import checked_integer
from unity_gym._runner.names import AgentIdentity
from unity_gym._session import player_seed
from unity_gym.errors import SceneError
from unity_gym.rllib._census import take_census
from unity_gym.rllib._encoders import Converter, as_it_is, for_stock_encoders
from unity_gym.rllib._mappings import prefix_of

try:
    from ray.rllib.env.multi_agent_env import MultiAgentEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'unity_gym.rllib needs the rllib extra ({error}): pip install "ray[rllib]" torch'
    ) from error

_ByName = dict[str, Any]
# RLlib gives every copy on a worker vector_index 0, so the open envs of a process number them.
_open_envs: WeakValueDictionary[tuple[int, int], "UnityMultiAgentEnv"] = WeakValueDictionary()


class UnityMultiAgentEnv(BaseEnv, MultiAgentEnv):
    """One player as an RLlib `MultiAgentEnv`. A step holds only the agents that asked or ended.

    RLlib fixes its agents and spaces at the start. So the constructor takes a census, with random
    legal actions, and `possible_agents` names every slot under each behavior and team that it met.
    The first `reset()` then starts the player again.

    Args:
        config: `"build"`, the options of `UnityParallelEnv` but for `respawn`, and these two:
            `"census_steps"` (100), and `"max_agents"`, the number of slots to name (twice those
            of the census). Each worker and copy derives its own `"seed"` and `"port"`.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        options = {"mask_format": "flat", **config}
        if "build" not in options:
            raise TypeError('The config needs a build: env_config={"build": "path/to/Game"}.')
        if options.pop("respawn", "wait") != "wait":
            raise ValueError('RLlib needs a fixed set of names, so respawn can only be "wait".')
        steps = checked_integer("census_steps", options.pop("census_steps", 100), 0)
        if (slots := options.pop("max_agents", None)) is not None:
            slots = checked_integer("max_agents", slots, 1)
        self._place = worker, index = _free_place(config)
        if options.get("seed") is not None:
            options["seed"] = player_seed(checked_integer("seed", options["seed"], 0), *self._place)
        if options.get("port") is not None:
            workers = 1 + (getattr(config, "num_workers", None) or worker)
            options["port"] = checked_integer("port", options["port"], 1) + index * workers + worker
        self._relaunches_on_seed = options.pop("relaunch_on_seed", False)
        self._adapts = options.get("flatten_observations") is None
        self._env = UnityParallelEnv(**options)
        self._pool = self._env._pool
        try:
            take_census(self._env, steps)
        except BaseException:
            self._env.close()
            raise
        self._name_slots(slots)
        # RESET undoes only what the game chooses to, so the first reset replaces this player.
        self._next_seed = None if options["build"] is None else self._pool.drivers[0].settings.seed
        self.agents: list[Any] = []
        self.metadata, self.render_mode = self._env.metadata, self._env.render_mode
        MultiAgentEnv.__init__(self)
        _open_envs[self._place] = self

    def reset(
        self, *, seed: int | None = None, options: _ByName | None = None
    ) -> tuple[Any, dict[Any, Any]]:
        """Return the observations and infos of the agents that ask.

        RLlib seeds many resets, and every env alike in its check. So `seed` is ignored, unless
        the config has `"relaunch_on_seed": True`.
        """
        if seed is not None and self._relaunches_on_seed:
            self._next_seed = player_seed(seed, *self._place)
        observations, infos = self._env.reset(self._next_seed, options)
        self._next_seed = None
        self.agents = [name for name in observations if infos[name]["deciding"]]
        return self._observed(observations, self.agents), _only(infos, self.agents)

    def step(self, action_dict: Mapping[Any, Any]) -> tuple[Any, Any, Any, Any, Any]:
        """Send an action for each agent that asked, and return those that then ask or end."""
        observations, rewards, terminations, truncations, infos = self._env.step(action_dict)
        ended = {name for name in observations if terminations[name] or truncations[name]}
        known = [name for name in self.agents if name in observations]
        is_over = ended.issuperset(known)  # RLlib's own rule, which counts no newcomer
        asking = [name for name in observations if infos[name]["deciding"] and not is_over]
        self.agents = list(dict.fromkeys(known + asking))  # RLlib wants the ended in it, too
        shown = [name for name in self.agents if name in ended or infos[name]["deciding"]]
        is_cut = is_over and any(truncations[name] for name in shown)
        return (
            self._observed(observations, shown),
            _only(rewards, shown),
            {**_only(terminations, shown), "__all__": is_over and not is_cut},
            {**_only(truncations, shown), "__all__": is_cut},
            _only(infos, shown),
        )

    def describe(self, agent: str) -> AgentIdentity:
        """Return the behavior, team, group and slot of an agent that has appeared."""
        return self._env.describe(agent)

    def agent_info(self, agent: Any) -> AgentInfo:
        """For unity_gym's own extras: return the identity and the spaces of a name."""
        return self._env.agent_info(agent)

    def choose_actions(self, choose: Chooser) -> Any:
        """For unity_gym's own extras: return the argument of the next step, as `choose` decides."""
        return self._env.choose_actions(choose)

    def render(self) -> Any:
        """Return a camera's latest frame with `render_mode="rgb_array"`, and otherwise None."""
        return self._env.render()

    def close(self) -> None:
        """End the player. Calling it again does nothing."""
        if _open_envs.get(self._place) is self:
            del _open_envs[self._place]
        super().close()

    def _name_slots(self, slots: int | None) -> None:
        env = self._env
        slots = slots or 2 * (1 + max(env.describe(name).slot for name in env.possible_agents))
        self._converters: dict[str, Converter] = {}
        self.observation_spaces: dict[Any, Space[Any]] = {}
        self.action_spaces: dict[Any, Space[Any]] = {}
        for prefix, example in {prefix_of(name): name for name in env.possible_agents}.items():
            names = [f"{prefix}_{slot}" for slot in range(slots)]
            space = env.observation_space(example)
            space, convert = for_stock_encoders(space) if self._adapts else (space, as_it_is)
            self._converters |= dict.fromkeys(names, convert)
            self.observation_spaces |= dict.fromkeys(names, space)
            self.action_spaces |= dict.fromkeys(names, env.action_space(example))
        self.possible_agents: list[Any] = list(self.action_spaces)

    def _observed(self, observations: _ByName, names: list[str]) -> _ByName:
        for name in names:
            if name not in self.action_spaces:
                raise SceneError(
                    f"{name!r} is not among the possible_agents that RLlib has fixed. Raise "
                    "max_agents in the config if its number is new, and census_steps if its "
                    "behavior or team is."
                )
        return {name: self._converters[name](observations[name]) for name in names}


def _free_place(config: Mapping[str, Any]) -> tuple[int, int]:
    """Return the worker's number and the copy's. A plain dict is always the first of both."""
    if not hasattr(config, "worker_index"):
        return 0, 0
    worker, first = config.worker_index or 0, getattr(config, "vector_index", 0)
    return worker, next(i for i in itertools.count(first) if (worker, i) not in _open_envs)


def _only(values: _ByName, names: list[str]) -> _ByName:
    return {name: values[name] for name in names}

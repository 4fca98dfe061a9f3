"""What the envs with named agents share: PettingZoo's two, and RLlib's."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from numpy.typing import NDArray
from typing_extensions import Unpack

from unity_gym._checks import checked_choice, optional_integer
from unity_gym._envs.base_env import (
    AgentInfo,
    BaseEnv,
    Chooser,
    PendingDecisions,
    row_of,
    step_info,
)
from unity_gym._envs.player_owner import check_options
from unity_gym._envs.rendering import FrameRecorder, camera_of
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.collectors.agent_names import AgentIdentity
from unity_gym._runner.collectors.named_collector import AgentState, NamedCollector
from unity_gym._runner.pool import PlayerPool, PoolState, ResetNeededError
from unity_gym._spaces import BehaviorSpaces, StateFormat
from unity_gym._spaces.masked import PETTINGZOO_KEYS, MaskedObservations
from unity_gym.errors import SceneError

_NO_STATE = (
    "A state needs a fixed possible_agents. Make the env with expected_agents set to the number "
    'of agents that you control, and with respawn="wait".'
)


class PettingZooKeywords(EnvKeywords, total=False):
    """The arguments of the PettingZoo envs, for the functions that pass them on."""

    respawn: Literal["wait", "join"]
    max_cycles: int | None
    max_silent_ticks: int | None


class NamedEnv(BaseEnv):
    """One player's agents by name: their steps, infos and rendering."""

    _pool: PlayerPool[NamedCollector]
    metadata: dict[str, Any]

    def __init__(
        self,
        build: Build,
        *,
        respawn: Literal["wait", "join"] = "wait",
        max_cycles: int | None = None,
        max_silent_ticks: int | None = None,
        **options: Unpack[EnvKeywords],
    ) -> None:
        check_options(NamedEnv.__init__, options, EnvKeywords)
        self._make_pool(build, options)
        make_collector = partial(
            NamedCollector,
            rejoins=checked_choice("respawn", respawn, "wait", "join") == "join",
            max_cycles=optional_integer("max_cycles", max_cycles, 1),
            max_silent_ticks=optional_integer("max_silent_ticks", max_silent_ticks, 1),
        )
        with self._pool.opened(make_collector):
            (self._collector,) = self._pool.collectors
        self._names = self._collector.names
        self.possible_agents = self._names.in_order
        is_fixed = respawn == "wait" and self._pool.options.env.expected_agents is not None
        self._fixed_agents = dict.fromkeys(self.possible_agents if is_fixed else ())
        self.agents: list[str] = []
        self.np_random = np.random.default_rng()  # for wrappers, as in a Gymnasium env
        self.render_mode = self._pool.options.player.render_mode
        states = self._collector.states
        shown = next(filter(_has_camera, states), states[0])
        self._frames = FrameRecorder(shown.spaces.behavior.sensors, self.render_mode)
        self.metadata = {"name": "unity_v0", **self._frames.metadata()}

    def describe(self, agent: str) -> AgentIdentity:
        """Tell which agent in Unity has a name.

        Args:
            agent: One of `possible_agents`.

        Returns:
            The agent's behavior, team, group and slot.

        Raises:
            ValueError: No agent has this name.
        """
        return self._names.identity_of(agent)

    def render(self) -> Any:
        """Return the latest image of a camera sensor.

        The image is from the first agent that has a camera and reported in the latest step.

        Returns:
            An RGB array with `render_mode="rgb_array"`, and otherwise None.

        Raises:
            SceneError: The mode is `"rgb_array"`, but no agent has a camera sensor.
        """
        return self._frames.render()

    def _agent_info(self, agent: Any = 0) -> AgentInfo:
        names = self._names
        return AgentInfo.of(self._pool, names.identity_of(agent), names.spaces_of(agent))

    def _choose_actions(self, choose: Chooser, only: str | None = None) -> Any:
        self._pool.check_can_step()
        actions: dict[str, Any] = {}
        live = self._collector.live
        for batch, rows in self._collector.deciding():
            if rows := [row for row in rows if only in (None, live[batch.slots[row]].name)]:
                own = batch.take(rows)
                chosen = choose(PendingDecisions.of(self._collector.agents, own))
                chosen = live[own.slots[0]].spaces.actions.to_batch(chosen)
                actions |= {live[s].name: row_of(chosen, row) for row, s in enumerate(own.slots)}
        return actions

    def _reset(self, seed: int | None, options: dict[str, Any] | None) -> list[AgentState]:
        self._pool.reset(seed, options)
        states = self._receive()
        if seed is not None:
            self.np_random = np.random.default_rng(int(seed))
        return states

    def _step(self, actions: Mapping[str, Any]) -> list[AgentState]:
        """Check and send the actions, and return the next step's agents: none after the end."""
        if not isinstance(actions, Mapping):
            raise TypeError(f"actions must map agents' names to their actions, not {actions!r}.")
        self._pool.check_can_step()
        for name in actions:
            self._names.identity_of(name)
        if not self._collector.live:
            return []
        self._pool.send({0: self._collector.answer(actions)})
        return self._receive()

    def _receive(self) -> list[AgentState]:
        states: list[AgentState] = self._pool.receive()[0]
        if self.render_mode == "rgb_array":
            for state in states:
                if (state.deciding or state.has_ended) and _has_camera(state):
                    self._frames = FrameRecorder(state.spaces.behavior.sensors, self.render_mode)
                    self._frames.show(state.observation)
                    break
        return states

    def _infos(self, states: list[AgentState]) -> dict[str, dict[str, Any]]:
        mask_format, (restarted,) = self._pool.options.env.mask_format, self._pool.restarted()
        return {
            s.name: step_info(
                s.spaces.actions, mask_format, s.mask, s.group_reward, s.deciding, restarted
            )
            for s in states
        }


class PettingZooEnv(NamedEnv):
    """The spaces and the state of both PettingZoo envs. RLlib defines spaces otherwise."""

    _can_mask_observations = True
    _state_format: StateFormat | None = None  # made on first use, since cameras make it large

    @property
    def max_cycles(self) -> int | None:
        """The number of parallel steps after which every agent is truncated. It can be set."""
        return self._collector.max_cycles

    @max_cycles.setter
    def max_cycles(self, cycles: int | None) -> None:
        self._collector.max_cycles = optional_integer("max_cycles", cycles, 1)

    def observation_space(self, agent: str) -> Space[Any]:
        """Return an agent's observation space.

        Args:
            agent: One of `possible_agents`.

        Returns:
            The space. All agents of one behavior share the same object.

        Raises:
            ValueError: No agent has this name.
        """
        return self._masked(self._names.spaces_of(agent)).space

    def action_space(self, agent: str) -> Space[Any]:
        """Return an agent's action space.

        Args:
            agent: One of `possible_agents`.

        Returns:
            The space. All agents of one behavior share the same object.

        Raises:
            ValueError: No agent has this name.
        """
        return self._names.spaces_of(agent).actions.space

    # These are cached properties, so that a subclass with its own spaces can assign them.
    @cached_property
    def observation_spaces(self) -> dict[str, Space[Any]]:
        """The observation space of each of `possible_agents`. It grows with that list."""
        if self._pool.options.env.mask_format != "observation":
            return self._names.observation_spaces
        return self._masked_spaces

    @cached_property
    def action_spaces(self) -> dict[str, Space[Any]]:
        """The action space of each of `possible_agents`. It grows with that list."""
        return self._names.action_spaces

    @cached_property
    def state_space(self) -> Box:
        """The space of `state()`. Reading it raises `AttributeError` if the env has no state."""
        return self._format_of_state(AttributeError).space

    def state(self) -> NDArray[np.float32]:
        """Return a global state, for example for a centralized critic.

        Returns:
            The observations of `possible_agents`, flattened and joined in a new array. Pixels are
            scaled to floats from 0 to 1. An agent's part is zeros before its first decision and
            after its final observation.

        Raises:
            NotImplementedError: The env was made without `expected_agents`, or with
                `respawn="join"`.
            SceneError: An agent is playing that was not among the expected ones.
            ValueError: `reset()` must be called first.
        """
        form = self._format_of_state(NotImplementedError)
        if self._pool.state is not PoolState.READY:
            raise ResetNeededError("Call reset() before state().")
        observations = {state.name: state.observation for state in self._shown_states()}
        if others := [name for name in observations if name not in self._fixed_agents]:
            raise SceneError(
                f"The state has no place for {others}, which joined after the expected agents. "
                "Make the env with expected_agents set to the number of all the agents that you "
                "control. A scene whose agents change their behavior has no state."
            )
        return form.join(observations)

    @abstractmethod
    def _shown_states(self) -> Iterable[AgentState]:
        """Return the agents whose observations the caller has been given, or can read."""

    def _receive(self) -> list[AgentState]:
        states = super()._receive()
        if self._pool.options.env.mask_format == "observation":
            self._masked_spaces |= {s.name: self._masked(s.spaces).space for s in states}
        return states

    @cached_property
    def _masked_spaces(self) -> dict[str, Space[Any]]:
        return {name: self.observation_space(name) for name in self.possible_agents}

    @cached_property
    def _masked_by_id(self) -> dict[int, MaskedObservations]:
        return {}  # an id is never reused, because the pool keeps each behavior's spaces alive

    def _masked(self, own: BehaviorSpaces) -> MaskedObservations:
        if id(own) not in self._masked_by_id:
            options = self._pool.options.env
            self._masked_by_id[id(own)] = MaskedObservations(own, options, PETTINGZOO_KEYS)
        return self._masked_by_id[id(own)]

    def _observation_of(self, state: AgentState) -> Any:
        observation = state.spaces.observations.single(state.observation)
        return self._masked(state.spaces).join(observation, state.mask)

    def _format_of_state(self, error: type[Exception]) -> StateFormat:
        if not self._fixed_agents:
            raise error(_NO_STATE)
        if self._state_format is None:
            spaces_of = self._names.spaces_of
            self._state_format = StateFormat(
                {name: spaces_of(name).observations.sensors for name in self._fixed_agents}
            )
        return self._state_format


def _has_camera(state: AgentState) -> bool:
    return camera_of(state.spaces.behavior.sensors) is not None

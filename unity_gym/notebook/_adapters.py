"""One way to step every kind of env: actions by agent in, results by agent out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from pettingzoo import AECEnv, ParallelEnv

from unity_gym._envs.asynchronous import UnityAsyncEnv
from unity_gym._envs.base import Agent, AgentInfo, BaseEnv, PendingDecisions, row_of
from unity_gym._envs.group import UnityGroupEnv
from unity_gym._episodes import DecisionBatch
from unity_gym._runner.batches import AgentBatch, unique_groups, unique_slots
from unity_gym._spaces import no_op
from unity_gym._ticks import Actions
from unity_gym.notebook._shapes import fits, stacked


@dataclass(frozen=True)
class AgentResult:
    """One agent's part of a step or a reset."""

    observation: Any
    mask: Any  # in any of the forms that envs give, or None
    deciding: bool
    reward: float = 0.0
    end: str = ""  # "terminated" or "truncated", if its episode has ended
    final_observation: Any = None  # where `observation` may be the next episode's


Results = dict[Agent, AgentResult]


class EnvAdapter(ABC):
    """An env, perhaps wrapped, with the env of ours that is inside it.

    An agent is a row, unless a subclass says otherwise.
    """

    def __init__(self, env: Any, core: BaseEnv) -> None:
        self.env, self.core = env, core

    @abstractmethod
    def reset(self, seed: int | None) -> Results:
        """Begin an episode."""

    @abstractmethod
    def step(self, actions: Mapping[Agent, Any]) -> Results:
        """Take an action for each agent that decides."""

    def is_over(self) -> bool:
        """Whether no agent can decide again before a reset."""
        return False

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        """Return one agent's observation space and action space, as the wrappers leave them."""
        return self.env.observation_space, self.env.action_space

    def info(self, agent: Agent) -> AgentInfo:
        """Return what our own env knows of the agent."""
        return self.core.agent_info(agent)

    def checked(self, agent: Agent | None) -> Agent | None:
        """Return the agent that the caller means, or None for whichever comes first."""
        rows = self._size
        if agent is not None and not (isinstance(agent, Integral) and 0 <= int(agent) < rows):
            raise ValueError(f"agent must be a row from 0 to {rows - 1}, not {agent!r}.")
        return int(agent or 0)

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        """Return an agent, with its part of an observation and a mask that may be all agents'."""
        return agent or 0, observation, mask

    def behavior_key(self, agent: Agent) -> str:
        """Return the agent's behavior and team, as in `"Striker?team=1"`."""
        identity = self.info(agent).identity
        return f"{identity.behavior}?team={identity.team}"

    def behavior_keys(self) -> set[str]:
        """Return those of all agents that the env knows."""
        return set(map(self.behavior_key, range(self._size)))

    def pending(self) -> list[PendingDecisions]:
        """Return the decisions that wait for an action, as Unity sent them."""
        return _pending_in(self.core)

    def pending_by_slot(self) -> dict[int, DecisionBatch]:
        """Return the same, with one row under the slot that `info` gives for each agent."""
        players = self._players
        return {
            unique_slots(slot, player, players): batch.take([row])
            for player, _, batch in self.pending()
            for row, slot in enumerate(batch.slots)
        }

    def layers(self) -> list[Any]:
        """Return the env and everything that it wraps."""
        layers = [self.env]
        for layer in layers:
            own = vars(layer)
            layers += [own[name] for name in ("env", "venv") if name in own] + own.get("envs", [])
        return layers

    @contextmanager
    def frozen_normalizers(self) -> Iterator[None]:
        """Keep the statistics of normalizing wrappers, and get past VecNormalize's reward scale."""
        with ExitStack() as stack:
            for layer in self.layers():
                is_vec_normalize = "ret_rms" in vars(layer)
                is_gymnasiums = hasattr(type(layer), "update_running_mean")
                switches = ["training", "norm_reward"] * is_vec_normalize
                for name in switches + ["update_running_mean"] * is_gymnasiums:
                    stack.callback(setattr, layer, name, getattr(layer, name))
                    setattr(layer, name, False)
            yield

    @property
    def _size(self) -> int:
        return getattr(self.env, "num_envs", 1)

    @property
    def _players(self) -> int:
        return self.info(self._size - 1).player + 1


class _GymnasiumAdapter(EnvAdapter):
    def reset(self, seed: int | None) -> Results:
        observation, info = self.env.reset(seed=seed)
        return {0: _result(observation, 0.0, False, False, info)}

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        return {0: _result(*self.env.step(actions[0]))}


class _VectorAdapter(EnvAdapter):
    def reset(self, seed: int | None) -> Results:
        observations, info = self.env.reset(seed=seed)
        zeros = np.zeros(self.env.num_envs)
        return self._results(observations, zeros, zeros, zeros, info)

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        space = self.spaces(0)[1]  # the env ignores the action of a row that does not decide
        rows = [actions[n] if n in actions else space.sample() for n in range(self.env.num_envs)]
        return self._results(*self.env.step(stacked(space, rows)))

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.env.single_observation_space, self.env.single_action_space

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        row = int(agent or 0)
        if fits(self.spaces(row)[0], observation, self.env.num_envs):
            observation = row_of(observation, row)
        return row, observation, mask[row] if mask is not None and np.ndim(mask) == 2 else mask

    def _results(self, *stepped: Any) -> Results:
        observations, rewards, terminated, truncated, info = stepped
        return {
            row: AgentResult(
                row_of(observations, row),
                row_of(info.get("action_mask"), row),
                bool(info["deciding"][row]),
                float(rewards[row]),
                _end(terminated[row], truncated[row]),
                row_of(info.get("final_obs"), row),
            )
            for row in range(self.env.num_envs)
        }


class _GroupAdapter(EnvAdapter):
    """An agent is a number: its row times `max_members`, plus its column."""

    core: UnityGroupEnv

    def reset(self, seed: int | None) -> Results:
        observations, info = self.env.reset(seed=seed)
        nobody = np.zeros(self.core.num_envs)
        return self._results(observations, nobody, nobody, info)

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        space, places = self.core.agent_action_space, np.arange(self._size)
        rows = [
            stacked(space, [actions[n] if n in actions else space.sample() for n in row])
            for row in places.reshape(self.core.num_envs, -1).tolist()
        ]
        observations, _, *rest = self.env.step(stacked(self.core.single_action_space, rows))
        return self._results(observations, *rest)

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.core.agent_observation_space, self.core.agent_action_space

    def info(self, agent: Agent) -> AgentInfo:
        return self.core.agent_info(divmod(int(agent), self.core.max_members))

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        place = divmod(int(agent or 0), self.core.max_members)
        if isinstance(observation, Mapping) and "alive" in observation:
            observation = row_of(observation["agents"], place)
        return agent or 0, observation, mask[place] if np.ndim(mask) == 3 else mask

    @property
    def _size(self) -> int:
        return self.core.num_envs * self.core.max_members

    def _results(self, *stepped: Any) -> Results:
        observations, terminated, truncated, info = stepped
        results: Results = {}
        for agent, place in enumerate(np.ndindex(info["deciding"].shape)):
            row, column = place
            final = row_of(info.get("final_obs"), row)
            results[agent] = AgentResult(
                row_of(observations["agents"], place),
                row_of(info.get("action_mask"), place),
                bool(info["deciding"][place]),
                float(info["agent_rewards"][place] + info["group_reward"][row]),
                _end(terminated[row], truncated[row]),
                final and row_of(final["agents"], column),
            )
        return results


class _Sb3Adapter(_VectorAdapter):
    def reset(self, seed: int | None) -> Results:
        if seed is not None:
            self.env.seed(seed)
        observations, zeros = self.env.reset(), np.zeros(self.env.num_envs)
        return self._results(observations, zeros, zeros, self.env.unwrapped.reset_infos)

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return EnvAdapter.spaces(self, agent)

    def _results(self, *stepped: Any) -> Results:
        observations, rewards, dones, infos = stepped
        masks = self.env.env_method("action_masks")
        reset_infos = self.env.unwrapped.reset_infos  # a wrapper's own are never filled
        return {
            row: AgentResult(
                row_of(observations, row),
                masks[row],
                (reset_infos[row] if dones[row] else info).get("deciding", True),
                float(rewards[row]),
                _end(dones[row], info.get("TimeLimit.truncated")),
                info.get("terminal_observation"),
            )
            for row, info in enumerate(infos)
        }


class _DummyVecAdapter(_Sb3Adapter):
    """Each row is a `UnityEnv`, which knows nothing of the other rows."""

    def info(self, agent: Agent) -> AgentInfo:
        row, envs = int(agent), self.env.unwrapped.envs
        info: AgentInfo = envs[row].unwrapped.agent_info(0)
        group = int(unique_groups(info.identity.group, row, len(envs)))
        return info._replace(identity=info.identity._replace(group=group, slot=row), player=row)

    def pending(self) -> list[PendingDecisions]:
        return [
            pending._replace(player=row, batch=replace(pending.batch, slots=[0]))
            for row, env in enumerate(self.env.unwrapped.envs)
            for pending in _pending_in(env.unwrapped)
        ]


class _ParallelAdapter(EnvAdapter):
    """An agent is a name."""

    def reset(self, seed: int | None) -> Results:
        observations, infos = self.env.reset(seed=seed)
        return {name: _result(observations[name], 0.0, False, False, infos[name]) for name in infos}

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        stepped = self.env.step(actions)
        return {name: _result(*(column[name] for column in stepped)) for name in stepped[0]}

    def is_over(self) -> bool:
        return not self.env.agents

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.env.observation_space(agent), self.env.action_space(agent)

    def checked(self, agent: Agent | None) -> Agent | None:
        if agent is not None and not isinstance(agent, str):
            raise ValueError(
                f"agent must be a name, not {agent!r}. The agents are {self.env.possible_agents}."
            )
        return agent

    def behavior_keys(self) -> set[str]:
        return set(map(self.behavior_key, self.env.possible_agents))

    @property
    def _players(self) -> int:
        return 1

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        known = self.env.possible_agents
        if isinstance(observation, Mapping) and all(name in known for name in observation):
            name = agent or next(iter(observation), known[0])
            return name, observation.get(name), mask
        return agent or getattr(self.env, "agent_selection", None) or known[0], observation, mask


class _AecAdapter(_ParallelAdapter):
    def reset(self, seed: int | None) -> Results:
        self.env.reset(seed=seed)
        return self._until_a_decision()

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        self.env.step(actions[self.env.agent_selection])
        return self._until_a_decision()

    def _until_a_decision(self) -> Results:
        results: Results = {}
        while self.env.agents:
            result = results[self.env.agent_selection] = _result(*self.env.last())
            if not result.end:
                break
            self.env.step(None)
        return results


class _RllibAdapter(_ParallelAdapter):
    """RLlib keeps the agents of a last step in `agents`, where PettingZoo removes them."""

    _is_over = False

    def reset(self, seed: int | None) -> Results:
        self._is_over = False
        return super().reset(seed)

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        results = super().step(actions)
        self._is_over = all(name in results and results[name].end for name in self.env.agents)
        return results

    def is_over(self) -> bool:
        return self._is_over

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.env.get_observation_space(agent), self.env.get_action_space(agent)


class _AsyncAdapter(EnvAdapter):
    """An agent is a slot."""

    def __init__(self, env: Any, core: BaseEnv) -> None:
        super().__init__(env, core)
        self._batches: Mapping[str, AgentBatch] = {}
        self._decisions: dict[Agent, tuple[str, AgentBatch, int]] = {}  # each slot's latest

    def reset(self, seed: int | None) -> Results:
        self.env.async_reset(seed=seed)
        return self._results(self.env.recv())

    def step(self, actions: Mapping[Agent, Any]) -> Results:
        self.env.send(
            {
                name: stacked(self.env.action_spaces[name], [actions[s] for s in batch.slots])
                for name, batch in self._batches.items()
                if len(batch)
            }
        )
        return self._results(self.env.recv())

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        name = self._decisions[agent][0]
        return self.env.observation_spaces[name], self.env.action_spaces[name]

    def info(self, agent: Agent) -> AgentInfo:
        name, batch, row = self._decisions[agent]
        info = self.core.agent_info(name)
        team, group = batch.teams.item(row), batch.groups.item(row)
        identity = info.identity._replace(team=team, group=group, slot=int(agent))
        return info._replace(identity=identity, player=batch.players.item(row))

    def behavior_keys(self) -> set[str]:
        by_name = (self.core.agent_info(name).spaces for name in self.env.action_spaces)
        return {*map(self.behavior_key, self._decisions), *(each.behavior.key for each in by_name)}

    @property
    def _players(self) -> int:
        return int(self.env.num_processes)

    def checked(self, agent: Agent | None) -> Agent | None:
        if agent is not None and not (isinstance(agent, Integral) and int(agent) >= 0):
            raise ValueError(f"agent must be a slot, as in a batch's slots, not {agent!r}.")
        return None if agent is None else int(agent)

    def select(self, agent: Agent | None, observation: Any, mask: Any) -> tuple[Agent, Any, Any]:
        batches = observation.values() if isinstance(observation, Mapping) else [None]
        if not all(isinstance(batch, AgentBatch) for batch in batches):
            raise ValueError("For a UnityAsyncEnv, pass the whole dict that recv() returned.")
        results = self._results(observation)
        slots = [slot for slot, result in results.items() if result.deciding]
        if (slot := next(iter(slots), None) if agent is None else agent) not in slots:
            raise ValueError(
                f"Slot {agent} requests no decision in these batches. Choose one of {slots}."
            )
        own = results[slot]
        return slot, own.observation, own.mask if mask is None and len(own.mask) else mask

    def _results(self, batches: Mapping[str, AgentBatch]) -> Results:
        self._batches = batches
        results: Results = {}
        for name, batch in batches.items():
            for row, slot in enumerate(batch.slots.tolist()):
                self._decisions[slot] = name, batch, row
                observation, reward = row_of(batch.observations, row), batch.rewards.item(row)
                results[slot] = AgentResult(observation, batch.masks[row], True, reward)
        for ended in (batch.ended for batch in batches.values()):
            for row, slot in enumerate(ended.slots.tolist()):
                results[slot] = replace(
                    results.get(slot, AgentResult(None, None, False)),
                    reward=ended.rewards.item(row),
                    end=_end(True, ended.truncated[row]),
                    final_observation=row_of(ended.observations, row),
                )
        return results


def adapter_for(env: Any) -> EnvAdapter:
    """Return the adapter for one of our envs, or for a wrapper around one."""
    inner: Any = getattr(env, "unwrapped", env)
    is_dummy_vec_env = hasattr(env, "env_method") and hasattr(inner, "envs")
    core = inner.envs[0].unwrapped if is_dummy_vec_env else inner
    if not isinstance(core, BaseEnv):
        raise TypeError(
            f"Expected an env of unity_gym, or a wrapper around one, not {type(env).__name__}."
        )
    if is_dummy_vec_env:
        return _DummyVecAdapter(env, core)
    if isinstance(core, UnityGroupEnv):
        return _GroupAdapter(env, core)
    if hasattr(env, "get_observation_space"):  # to name RLlib's class would need Ray
        return _RllibAdapter(env, core)
    adapters: dict[type, Any] = {
        gymnasium.Env: _GymnasiumAdapter,
        VectorEnv: _VectorAdapter,
        ParallelEnv: _ParallelAdapter,
        AECEnv: _AecAdapter,
        UnityAsyncEnv: _AsyncAdapter,
    }
    kind = next((adapters[api] for api in adapters if isinstance(env, api)), _Sb3Adapter)
    return kind(env, core)


def _pending_in(core: BaseEnv) -> list[PendingDecisions]:
    found = []

    def note(pending: PendingDecisions) -> Actions:
        found.append(pending)
        return no_op(pending.batch.behavior.actions, pending.batch.masks)

    core.choose_actions(note)  # which sends nothing
    return found


def _result(
    observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
) -> AgentResult:
    end = _end(terminated, truncated)
    deciding = not end and info.get("deciding", True)
    return AgentResult(observation, info.get("action_mask"), deciding, float(reward), end)


def _end(has_ended: Any, truncated: Any) -> str:
    return "truncated" if truncated else "terminated" if has_ended else ""

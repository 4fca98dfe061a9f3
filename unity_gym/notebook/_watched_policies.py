"""Chooses the actions of agents with the caller's functions and models, or at random."""

import inspect
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.interface import Agent
from unity_gym._spaces import BehaviorSpaces
from unity_gym._spaces.batches import PolicyBatch, SensorPolicy
from unity_gym._spaces.memories import AgentMemories
from unity_gym._specs import for_behavior, split_key
from unity_gym.notebook._adapters.adapter import EnvAdapter, Results
from unity_gym.notebook._controls import Controls, flat_mask
from unity_gym.notebook._normalizers import has_vec_normalized_observations
from unity_gym.notebook._shapes import action_rows, stacked

_MISSING = object()


class Policies:
    """The `policy` argument of `watch`, with what it must remember about each agent."""

    def __init__(self, adapter: EnvAdapter, policy: Any, seed: int | None) -> None:
        for each in policy.values() if isinstance(policy, Mapping) else [policy]:
            if not (each is None or callable(each) or hasattr(each, "predict")):
                raise TypeError(
                    f"A policy is a function or a model with predict(), and {each!r} is neither."
                )
        self._adapter, self._policy = adapter, policy
        self._random = np.random.default_rng(seed)
        self._in_episode: set[Agent] = set()
        self._states: dict[str, _RecurrentStates] = defaultdict(_RecurrentStates)  # by behavior key
        self._seen_keys: set[str] = set()
        self._keys_without_entry: set[str] = set()

    def end_episode(self, agent: Agent) -> None:
        """Mark the agent's next decision as an episode's first."""
        self._in_episode.discard(agent)

    def choose(self, results: Results, skipped: Agent | None = None) -> dict[Agent, Any]:
        """Return an action for each agent that requests a decision, except `skipped`."""
        teams: dict[str, Results] = defaultdict(dict)
        for agent, result in results.items():
            if result.deciding and agent != skipped:
                teams[self._adapter.behavior_key(agent)][agent] = result
        actions: dict[Agent, Any] = {}
        for key, team in teams.items():
            actions.update(zip(team, self._actions_of(key, team), strict=True))
        self._seen_keys.update(teams)
        self._in_episode.update(actions)
        return actions

    def check_names(self) -> None:
        """Raise `ValueError` if agents acted at random, and a key of the dict names no behavior.

        Such a key alone is no mistake, because its behavior may appear later.
        """
        if not self._keys_without_entry:
            return
        keys = self._seen_keys | self._adapter.behavior_keys()
        names = keys | {split_key(key)[0] for key in keys}
        if unknown := [name for name in self._policy if name not in names]:
            left = min(self._keys_without_entry)
            raise ValueError(
                f"There is a policy for {unknown[0]!r}, but no behavior has that name, and the "
                f"agents of {left!r} acted at random. The behaviors so far are {sorted(keys)}. "
                f"Correct the name. If it is right and appears later, add {left!r}: None."
            )

    def _actions_of(self, key: str, team: Results) -> list[Any]:
        first, policy = next(iter(team)), self._policy
        spaces, action_space = self._adapter.info(first).spaces, self._adapter.spaces(first)[1]
        if isinstance(policy, Mapping):  # teams share `spaces`, which has the key of only one
            policy = for_behavior(policy, replace(spaces.behavior, key=key), _MISSING)
        if policy is _MISSING:
            self._keys_without_entry.add(key)
        if policy is None or policy is _MISSING:
            controls = Controls(action_space, spaces.actions)
            return [controls.random(result.mask, self._random) for result in team.values()]
        batch = self._batch(team)
        if isinstance(policy, SensorPolicy):
            batch = self._without_wrappers(batch, spaces)
        is_model = hasattr(policy, "predict")
        actions = self._predict(policy, batch, self._states[key]) if is_model else policy(batch)
        try:
            return action_rows(action_space, actions, len(team))
        except ValueError as error:
            raise ValueError(f"The policy for {key!r}: {error}") from None

    def _batch(self, team: Results) -> PolicyBatch:
        infos = [self._adapter.info(agent) for agent in team]
        space = self._adapter.spaces(next(iter(team)))[0]
        starts = [agent not in self._in_episode for agent in team]
        return PolicyBatch(
            stacked(space, [result.observation for result in team.values()]),
            np.stack([flat_mask(result.mask) for result in team.values()]),
            np.array([info.identity.slot for info in infos], np.int64),
            np.array(starts),
            players=np.array([info.player for info in infos], np.int64),
            teams=np.array([info.identity.team for info in infos], np.int64),
            groups=np.array([info.identity.group for info in infos], np.int64),
            spaces=infos[0].spaces,
        )

    def _without_wrappers(self, batch: PolicyBatch, spaces: BehaviorSpaces) -> PolicyBatch:
        """Return the batch with the observations and masks of the unwrapped env."""
        pending = self._adapter.pending_by_slot()
        if not pending.keys() >= set(batch.slots.tolist()):
            return batch
        rows = [pending[slot] for slot in batch.slots.tolist()]
        sensors = tuple(map(np.concatenate, zip(*[row.observations for row in rows], strict=True)))
        masks = spaces.actions.flat_masks(np.concatenate([row.masks for row in rows]))
        return replace(
            batch, observations=spaces.observations.batch(sensors, len(rows)), masks=masks
        )

    def _predict(self, model: Any, batch: PolicyBatch, states: "_RecurrentStates") -> Any:
        self._check_inputs(model, batch)
        takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        actions, state = model.predict(
            batch.observations,
            state=states.recall(batch),
            episode_start=batch.episode_starts,
            deterministic=True,
            **({"action_masks": batch.masks} if takes_masks else {}),
        )
        states.store(batch, state or ())
        return actions

    def _check_inputs(self, model: Any, batch: PolicyBatch) -> None:
        """Refuse a `Trainer`'s model if `predict` would get other inputs than it learned from."""
        space, given = getattr(model, "observation_space", None), batch.observations
        keys = set(given) if isinstance(given, Mapping) else set()
        lacks_mask = isinstance(space, Mapping) and "action_mask" in set(space) - keys
        normalizer = getattr(model, "unity_normalizer", None) or {}
        is_normalized = has_vec_normalized_observations(self._adapter.env)
        if lacks_mask or (normalizer.get("norm_obs") and not is_normalized):
            raise ValueError(
                "This model learned from normalized observations or from observations with masks, "
                "and this env does not give those. Pass trainer.policy() instead of the model."
            )


class _RecurrentStates:
    """A model's states, as Stable-Baselines3 has them: arrays of (layers, agents, size)."""

    def __init__(self) -> None:
        self._parts: list[tuple[int, AgentMemories]] = []  # each with its number of layers

    def recall(self, batch: PolicyBatch) -> tuple[NDArray[np.float32], ...] | None:
        if not self._parts or batch.episode_starts.all():
            return None
        return tuple(
            np.stack(np.split(memories.recall(batch.slots, batch.episode_starts), layers, axis=1))
            for layers, memories in self._parts
        )

    def store(self, batch: PolicyBatch, state: tuple[NDArray[Any], ...]) -> None:
        self._parts = self._parts or [(len(s), AgentMemories(s[:, 0].size)) for s in state]
        for (_, memories), part in zip(self._parts, state, strict=False):
            memories.store(batch.slots, np.hstack(list(part)))

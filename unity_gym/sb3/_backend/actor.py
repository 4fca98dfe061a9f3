"""Runs any of Stable-Baselines3's policies on a batch of agents, each with its own memory."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecNormalize

from unity_gym.sb3._backend.model_env import by_key

# The hidden and cell states of the actor's LSTM and of the critic's: (4, layers, size).
Memory: TypeAlias = torch.Tensor | None


class Choice(NamedTuple):
    """A policy's output. Only on-policy algorithms have log-probabilities."""

    actions: NDArray[Any]  # as a buffer stores them, so not clipped
    log_probs: torch.Tensor | None = None
    memories: Sequence[Memory] | None = None


class Actor:
    """A policy, with the normalizer that it was trained with."""

    def __init__(self, policy: Any, normalizer: VecNormalize | None) -> None:
        self.policy = policy
        self.normalizer = normalizer
        self.is_recurrent = hasattr(policy, "lstm_actor")
        self.takes_masks = "action_masks" in inspect.signature(policy.forward).parameters
        self._has_values = hasattr(policy, "predict_values")

    def frozen_copy(self) -> "Actor":
        """Return an actor that stays as this one is now."""
        # Optimizers are not needed, and a distribution holds tensors that cannot be copied.
        shared: dict[int, Any] = {}
        for attributes in map(vars, self.policy.modules()):
            if optimizer := attributes.get("optimizer"):
                shared[id(optimizer)] = None
            if distribution := attributes.get("action_dist"):
                shared[id(distribution)] = copy.copy(distribution)
        return Actor(copy.deepcopy(self.policy, shared), copy.deepcopy(self.normalizer))

    def normalized(self, observations: Any) -> Any:
        """Return observations as the policy takes them."""
        return self.normalizer.normalize_obs(observations) if self.normalizer else observations

    @torch.no_grad()
    def act(
        self,
        observations: Any,
        masks: NDArray[np.bool_],
        memories: Sequence[Memory],
        deterministic: bool = False,
    ) -> Choice:
        """Choose for `normalized` observations. A memory of None starts an episode."""
        policy = self.policy
        if policy.training:
            policy.set_training_mode(False)
        if not self._has_values:
            return Choice(policy.predict(observations, deterministic=deterministic)[0])
        tensors = obs_as_tensor(observations, policy.device)
        if self.is_recurrent:
            states, starts = self.lstm_states(memories), torch.zeros(len(masks)).to(policy.device)
            actions, _, log_probs, after = policy(tensors, states, starts, deterministic)
            memories = list(torch.stack([*after.pi, *after.vf]).unbind(2))
        elif type(policy).forward is ActorCriticPolicy.forward:  # which would run the critic too
            distribution = policy.get_distribution(tensors)
            actions = distribution.get_actions(deterministic)
            log_probs = distribution.log_prob(actions)
            actions = actions.reshape(-1, *policy.action_space.shape)
        else:
            masking = {"action_masks": masks} if self.takes_masks and masks.size else {}
            actions, _, log_probs = policy(tensors, deterministic, **masking)
        return Choice(actions.cpu().numpy(), log_probs, memories)

    @torch.no_grad()
    def values(self, observations: Sequence[Any], memories: Sequence[Memory]) -> torch.Tensor:
        """Return the value of each agent's `normalized` observation."""
        policy = self.policy
        policy.set_training_mode(False)
        tensors = obs_as_tensor(stacked(observations), policy.device)
        more: tuple[Any, ...] = ()
        if self.is_recurrent:
            more = self.lstm_states(memories).vf, torch.zeros(len(memories)).to(policy.device)
        values: torch.Tensor = policy.predict_values(tensors, *more)
        return values.flatten()

    def in_bounds(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Return `act`'s actions as members of the action space."""
        return actions.clip(-1, 1) if actions.dtype.kind == "f" else actions

    def lstm_states(self, memories: Sequence[Memory]) -> Any:
        """Return the agents' memories as a recurrent policy takes them."""
        from sb3_contrib.common.recurrent.type_aliases import RNNStates  # only these need it

        lstm = self.policy.lstm_actor
        empty = torch.zeros(4, lstm.num_layers, lstm.hidden_size, device=self.policy.device)
        states = torch.stack([empty if memory is None else memory for memory in memories], 2)
        return RNNStates((states[0], states[1]), (states[2], states[3]))

    def normalizer_state(self) -> dict[str, Any]:
        """Return the normalizer's statistics, as tensors."""
        return {
            name: {
                part: torch.tensor(np.asarray(getattr(running, part)))
                for part in ("mean", "var", "count")
            }
            for name, running in self._running_statistics().items()
        }

    def load_normalizer_state(self, state: dict[str, Any]) -> None:
        """Take over what `normalizer_state` returned, or raise `ValueError` if it does not fit."""
        statistics = self._running_statistics()
        if statistics.keys() != state.keys():
            raise ValueError("It was saved with another normalize= than the model has now.")
        for name, running in statistics.items():
            running.mean, running.var = state[name]["mean"].numpy(), state[name]["var"].numpy()
            running.count = state[name]["count"].item()

    def _running_statistics(self) -> dict[str, Any]:
        if self.normalizer is None:
            return {}
        parts = by_key(self.normalizer.obs_rms) if self.normalizer.norm_obs else {}
        return {"returns": self.normalizer.ret_rms} | {f"sensor {k}": v for k, v in parts.items()}


def stacked(rows: Sequence[Any]) -> Any:
    """Return single observations as a batch."""
    if isinstance(rows[0], dict):
        return {key: np.stack([row[key] for row in rows]) for key in rows[0]}
    return np.stack(rows)


def rows_of(batch: Any) -> list[Any]:
    """Return a batch of observations as single ones."""
    if isinstance(batch, dict):
        return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
    return list(batch)

"""Runs any of Stable-Baselines3's policies on a batch of agents, each with its own memory."""

import copy
import inspect
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecNormalize

from unity_gym._learning.learner import Choice, Decisions, Policy
from unity_gym._ticks import Actions, Observations
from unity_gym.sb3._backend.model_env import ObservationConverter, by_key
from unity_gym.sb3._backend.models import reads_masks

_LSTM_STATES = 4  # the hidden and cell states of the actor's LSTM and of the critic's


class PolicyOutput(NamedTuple):
    """Only on-policy algorithms have log-probabilities."""

    actions: NDArray[Any]  # as a buffer stores them, so not clipped
    memories: NDArray[np.float32]
    log_probs: torch.Tensor | None = None


class Actor(Policy):
    """A policy, with the normalizer that it was trained with."""

    def __init__(
        self, policy: Any, normalizer: VecNormalize | None, convert: ObservationConverter
    ) -> None:
        self.policy = policy
        self.normalizer = normalizer
        self.convert = convert
        self.is_recurrent = hasattr(policy, "lstm_actor")
        self.takes_masks = "action_masks" in inspect.signature(policy.forward).parameters
        self._has_values = hasattr(policy, "predict_values")
        if self.is_recurrent:
            lstm = policy.lstm_actor
            self.memory_size = _LSTM_STATES * lstm.num_layers * lstm.hidden_size

    def act(self, decisions: Decisions) -> Choice:
        return self.choose(decisions.sensors, decisions.masks, decisions.memories)

    def choose(
        self,
        sensors: Observations,
        masks: NDArray[np.bool_],
        memories: NDArray[np.float32],
        deterministic: bool = False,
    ) -> Choice:
        """Choose for sensors and masks in Unity's form."""
        masks = self.convert.spaces.actions.flat_masks(masks)
        observations = self.normalized(self.convert(sensors, masks))
        policy, is_box = self.policy, isinstance(self.policy.action_space, spaces.Box)
        with ExitStack() as stack:
            # A stock policy knows no masks. Its export obeys them, and so must this.
            is_left_to_us = self.ignores(masks)
            if is_left_to_us and not is_box:
                name = next(
                    x for x in ("action_net", "q_net", "quantile_net") if hasattr(policy, x)
                )
                hook = getattr(policy, name).register_forward_hook(partial(_masked, masks))
                stack.callback(hook.remove)
            output = self.run(observations, masks, memories, deterministic)
        if is_left_to_us and is_box:  # whose last values are the choices' scores
            scores = output.actions[:, -masks.shape[1] :]
            scores[:] = np.where(masks, scores.clip(-0.999, 1), -1)
        return self.as_choice(output)

    def as_choice(self, output: PolicyOutput) -> Choice:
        """Return what `run` did, in Unity's form."""
        actions = self.sent(output.actions)
        return Choice(actions.continuous, actions.discrete, output.memories)

    def sent(self, actions: NDArray[Any]) -> Actions:
        """Return `run`'s actions as the game gets them."""
        return self.convert.spaces.actions.from_batch(self.in_bounds(actions), len(actions))

    def ignores(self, masks: NDArray[np.bool_]) -> bool:
        """Whether the masks forbid a choice that the policy would make all the same."""
        return not (self.takes_masks or reads_masks(type(self.policy)) or masks.all())

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.policy.state_dict(), self.normalizer_state()

    def load_state(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        (weights, saved), statistics = state, self._running_statistics()
        if statistics.keys() != saved.keys():
            raise ValueError("It was saved with another normalize= than the model has now.")
        for name, running in statistics.items():
            running.mean, running.var = saved[name]["mean"].numpy(), saved[name]["var"].numpy()
            running.count = saved[name]["count"].item()
        self.policy.load_state_dict(weights)

    def frozen_copy(self) -> "Actor":
        """Return an actor that stays as this one is now."""
        # Optimizers are not needed, and a distribution holds tensors that cannot be copied.
        shared: dict[int, Any] = {}
        for attributes in map(vars, self.policy.modules()):
            if optimizer := attributes.get("optimizer"):
                shared[id(optimizer)] = None
            if distribution := attributes.get("action_dist"):
                shared[id(distribution)] = copy.copy(distribution)
        policy = copy.deepcopy(self.policy, shared)
        return Actor(policy, copy.deepcopy(self.normalizer), self.convert)

    def normalized(self, observations: Any) -> Any:
        """Return observations as the policy takes them."""
        return self.normalizer.normalize_obs(observations) if self.normalizer else observations

    @torch.no_grad()
    def run(
        self,
        observations: Any,
        masks: NDArray[np.bool_],
        memories: NDArray[np.float32],
        deterministic: bool = False,
    ) -> PolicyOutput:
        """Choose for `normalized` observations."""
        policy = self.policy
        if policy.training:
            policy.set_training_mode(False)
        if not self._has_values:
            actions, _ = policy.predict(observations, deterministic=deterministic)
            return PolicyOutput(actions, memories)
        tensors = obs_as_tensor(observations, policy.device)
        if self.is_recurrent:
            states, starts = self.lstm_states(memories), torch.zeros(len(masks)).to(policy.device)
            actions, _, log_probs, after = policy(tensors, states, starts, deterministic)
            memories = torch.stack([*after.pi, *after.vf]).movedim(2, 0).flatten(1).cpu().numpy()
        elif type(policy).forward is ActorCriticPolicy.forward:  # which would run the critic too
            distribution = policy.get_distribution(tensors)
            actions = distribution.get_actions(deterministic)
            log_probs = distribution.log_prob(actions)
            actions = actions.reshape(-1, *policy.action_space.shape)
        else:
            masking = {"action_masks": masks} if self.takes_masks and masks.size else {}
            actions, _, log_probs = policy(tensors, deterministic, **masking)
        return PolicyOutput(actions.cpu().numpy(), memories, log_probs)

    @torch.no_grad()
    def values(self, observations: Sequence[Any], memories: ArrayLike) -> torch.Tensor:
        """Return the value of each agent's `normalized` observation."""
        policy = self.policy
        policy.set_training_mode(False)
        tensors = obs_as_tensor(stacked(observations), policy.device)
        more: tuple[Any, ...] = ()
        if self.is_recurrent:
            more = self.lstm_states(memories).vf, torch.zeros(len(observations)).to(policy.device)
        values: torch.Tensor = policy.predict_values(tensors, *more)
        return values.flatten()

    def in_bounds(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Return `run`'s actions as members of the action space."""
        return actions.clip(-1, 1) if actions.dtype.kind == "f" else actions

    def lstm_states(self, memories: ArrayLike) -> Any:
        """Return the agents' memories as a recurrent policy takes them."""
        from sb3_contrib.common.recurrent.type_aliases import RNNStates  # only these need it

        lstm, rows = self.policy.lstm_actor, torch.as_tensor(np.asarray(memories, np.float32))
        states = rows.reshape(-1, _LSTM_STATES, lstm.num_layers, lstm.hidden_size).movedim(0, 2)
        states = states.contiguous().to(self.policy.device)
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


def _masked(
    masks: NDArray[np.bool_], _: object, inputs: object, scores: torch.Tensor
) -> torch.Tensor:
    forbidden = torch.as_tensor(~masks, device=scores.device)
    return scores.masked_fill(forbidden[:, None] if scores.ndim == 3 else forbidden, -1e8)

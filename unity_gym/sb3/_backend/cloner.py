"""Behavioral cloning: after a model's updates, supervised steps toward demonstrated actions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import DQN
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.utils import obs_as_tensor, update_learning_rate
from torch import Tensor

from unity_gym._learning.rewards.cloning import USUAL_EPOCHS, BehavioralCloning, cloning_rate
from unity_gym.sb3._backend.actor import Actor
from unity_gym.sb3._backend.demonstrations import Demonstrations


class Cloner:
    """Clones into one model's policy, with an optimizer of its own."""

    def __init__(self, settings: BehavioralCloning, model: Any, actor: Actor) -> None:
        if isinstance(model, DQN):
            raise ValueError(
                "DQN has no policy network for behavioral cloning to train. Use PPO, or use GAIL "
                "instead of cloning."
            )
        self._settings, self._model, self._actor = settings, model, actor
        self._shown = Demonstrations(settings.demo_path, actor)
        self._has_likelihoods = isinstance(model, OnPolicyAlgorithm)
        network = model.policy if self._has_likelihoods else model.actor
        self.optimizer = torch.optim.Adam(network.parameters())

    def update(self) -> None:
        """Make the passes of one update, unless its `steps` are over."""
        settings, model = self._settings, self._model
        if not (rate := cloning_rate(settings, model.lr_schedule(1), model.num_timesteps)):
            return
        update_learning_rate(self.optimizer, rate)
        model.policy.set_training_mode(True)
        for _ in range(settings.num_epoch or getattr(model, "n_epochs", USUAL_EPOCHS)):
            for loss in self._losses():
                self.optimizer.zero_grad()
                torch.autograd.backward(loss)
                self.optimizer.step()
                model.logger.record_mean("train/cloning_loss", loss.item())

    def _losses(self) -> Iterator[Tensor]:
        """Yield the loss of each minibatch of one pass."""
        model, actor, shown = self._model, self._actor, self._shown
        memory = actor.lstm_states(np.zeros(actor.memory_size)).pi if actor.is_recurrent else None
        for rows in self._minibatches():
            seen = obs_as_tensor(shown.observations(rows), model.device)
            actions = torch.as_tensor(shown.actions[rows], device=model.device)
            if not self._has_likelihoods:
                yield (model.actor(seen) - actions).square().mean()
                continue
            if memory:
                starts = torch.as_tensor(shown.starts[rows], device=model.device).float()
                distribution, after = model.policy.get_distribution(seen, memory, starts)
                memory = tuple(state.detach() for state in after)
            else:
                takes_masks = actor.takes_masks and shown.masks.size
                masking = {"action_masks": shown.masks[rows]} if takes_masks else {}
                distribution = model.policy.get_distribution(seen, **masking)
            yield -distribution.log_prob(actions).mean()

    def _minibatches(self) -> list[NDArray[np.int64]]:
        order = np.random.permutation(len(self._shown))
        if self._actor.is_recurrent:  # its memory needs each episode's steps in their order
            episodes = np.split(np.arange(len(order)), np.flatnonzero(self._shown.starts)[1:])
            order = np.concatenate([episodes[n] for n in np.random.permutation(len(episodes))])
        order = order[: self._settings.samples_per_update or None]
        size = self._settings.batch_size or getattr(self._model, "batch_size", len(order))
        return np.array_split(order, -(-len(order) // size))

"""Behavioral cloning: after each of a learner's updates, supervised passes over a demonstration."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unity_gym._learning.actor_policy import as_array, as_tensors
from unity_gym._learning.adam import Adam
from unity_gym._learning.networks import Actor
from unity_gym._learning.networks.actions import GAUSSIAN_SCALE
from unity_gym._learning.rewards.cloning import USUAL_EPOCHS, BehavioralCloning, cloning_rate
from unity_gym._learning.rewards.demonstration import Demonstration
from unity_gym._learning.row_table import cut_into_sequences, take_rows
from unity_gym._learning.summary_values import MeanValues


class ActorCloner:
    """Teaches an actor a demonstration's actions, with an optimizer of its own.

    Attributes:
        demonstration: It must be set before the first update.
    """

    demonstration: Demonstration

    def __init__(
        self,
        settings: BehavioralCloning,
        actor: Actor,
        sequence_length: int,
        generator: torch.Generator,
    ) -> None:
        self._settings, self._actor, self._length = settings, actor, sequence_length
        self._generator = generator
        self.optimizer = Adam(actor.named_parameters())

    def update(self, steps: int, learning_rate: float, batch_size: int, values: MeanValues) -> None:
        """Make the passes of one update. The numbers are the learner's, and its first rate."""
        settings, length, generator = self._settings, self._length, self._generator
        if not (rate := cloning_rate(settings, learning_rate, steps)):
            values.add("Losses/Pretraining Loss", 0.0)
            return
        positions, real = cut_into_sequences(self.demonstration.places, length)
        size = min(max(1, (settings.batch_size or batch_size) // length), len(positions))
        count = len(positions) // size
        if settings.samples_per_update:
            count = min(count, max(1, settings.samples_per_update // (size * length)))
        for _ in range(settings.num_epoch or USUAL_EPOCHS):
            order = torch.randperm(len(positions), generator=generator, device=generator.device)
            for chosen in as_array(order)[: count * size].reshape(-1, size):
                shown = take_rows(self.demonstration, positions[chosen].ravel())
                loss = self._loss(shown, real[chosen].ravel())
                self.optimizer.minimize(loss, rate)
                values.add("Losses/Pretraining Loss", loss.detach())

    def _loss(self, arrays: Demonstration, is_real: NDArray[np.bool_]) -> Tensor:
        actor = self._actor
        shown, real = as_tensors((arrays, is_real), actor.head.linear.weight.device)
        memories = shown.continuous.new_zeros(len(real) // self._length, actor.spec.memory_size)
        policy, _ = actor(shown.sensors, shown.masks, memories, self._length)
        errors = shown.continuous.new_zeros(len(real))
        if policy.gaussian:
            drawn = policy.gaussian.sample(self._generator)
            gaps = drawn - GAUSSIAN_SCALE * shown.continuous  # it has what the game got
            if actor.spec.squashed:
                gaps = drawn.tanh() - shown.continuous
            errors = errors + gaps.square().mean(1)
        if policy.branches:
            errors = errors - policy.branches.log_probs(shown.discrete).mean(1)
        loss: Tensor = errors[real].mean()
        return loss

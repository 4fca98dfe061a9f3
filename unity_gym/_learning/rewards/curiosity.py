"""Curiosity, from Pathak et al., "Curiosity-driven Exploration by Self-supervised Prediction"."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unity_gym._learning.networks.layers import dense_layers, glorot_linear
from unity_gym._learning.rewards.reward_signal import (
    NewEncoder,
    RewardSignal,
    SignalNetwork,
    Steps,
)
from unity_gym._specs import ActionSpec, flat_size

_FORWARD_SHARE = 0.2  # the paper's β
_HEAD_UNITS = 256


@dataclass(frozen=True, kw_only=True)
class Curiosity(RewardSignal):
    """A reward signal for steps whose result is hard to predict. It adds at most 1 to a step.

    Attributes:
        strength: The prediction's error is multiplied by this. Usual values are 0.001 to 0.1.
        learning_rate: The learning rate of the signal's own network.
        hidden_units: The width of the layers that encode an observation.
        num_layers: The number of those layers.
    """


class CuriosityNetwork(SignalNetwork):
    """Learns features that tell which action was taken, and predicts the next step's features."""

    name = "curiosity"
    ignores_episode_ends = True

    def __init__(self, settings: Curiosity, new_encoder: NewEncoder, actions: ActionSpec) -> None:
        super().__init__(settings)
        self._actions, width = actions, settings.hidden_units
        self.encoder = new_encoder(0)
        self.forward_model = _head(width + flat_size(actions), width)
        self.inverse_model = _head(2 * width, max(1, flat_size(actions)))

    def rewards(self, steps: Steps) -> Tensor:
        errors = self._forward_errors(steps, *self._features(steps))
        return (self.settings.strength * errors).clamp(-1, 1)

    def loss(self, steps: Steps) -> tuple[Tensor, dict[str, Tensor]]:
        before, after = self._features(steps)
        forward = self._forward_errors(steps, before, after).mean()
        inverse = self._inverse_errors(steps, before, after).mean()
        total = _FORWARD_SHARE * forward + (1 - _FORWARD_SHARE) * inverse
        return total, {"forward_loss": forward, "inverse_loss": inverse}

    def _features(self, steps: Steps) -> tuple[Tensor, Tensor]:
        return self.encoder(steps.observations, []), self.encoder(steps.next_observations, [])

    def _forward_errors(self, steps: Steps, before: Tensor, after: Tensor) -> Tensor:
        predicted: Tensor = self.forward_model(torch.cat([before, steps.actions], 1))
        return (predicted - after).square().sum(1) / 2

    def _inverse_errors(self, steps: Steps, before: Tensor, after: Tensor) -> Tensor:
        guess: Tensor = self.inverse_model(torch.cat([before, after], 1))
        floats = self._actions.continuous
        errors = (guess[:, :floats] - steps.actions[:, :floats]).square().sum(1)
        scores, taken = guess[:, floats:], steps.actions[:, floats:]
        for branch in self._actions.branch_slices:
            errors = errors - (scores[:, branch].log_softmax(1) * taken[:, branch]).sum(1)
        return errors


def _head(inputs: int, outputs: int) -> nn.Sequential:
    return dense_layers(inputs, _HEAD_UNITS, 1).append(glorot_linear(_HEAD_UNITS, outputs))

"""GAIL, from Ho and Ermon, "Generative Adversarial Imitation Learning".

The gradient penalty is the one-sided one of Petzka et al., "On the regularization of Wasserstein
GANs". A two-sided one can hold the discriminator on a slope that points the wrong way. VAIL
is from Peng et al., "Variational Discriminator Bottleneck".
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from unity_gym._learning.networks.attention import SelfAttention
from unity_gym._learning.networks.layers import glorot_linear, scaled_linear
from unity_gym._learning.rewards.cloning import DemoSource
from unity_gym._learning.rewards.reward_signal import (
    NewEncoder,
    RewardSignal,
    SignalNetwork,
    Steps,
)
from unity_gym._specs import ActionSpec, flat_size

_PENALTY_WEIGHT = 10
_OUTPUT_GAIN = 0.2
_CODE_SIZE, _CODE_GAIN = 128, 0.1
_MOST_INFORMATION, _BETA_RATE = 0.5, 5e-4


@dataclass(frozen=True)
class GAIL(RewardSignal):
    """A reward signal for steps that look like the steps of a demonstration.

    The reward is never negative, so a high strength teaches an agent to delay its episode's end.

    Attributes:
        demo_path: A `.demo` file, a folder of them, or a `Demo`.
        use_actions: Compare the actions too, and not only the observations.
        use_vail: Add noise inside the network, so that it learns more slowly and more steadily.
        strength: The reward is multiplied by this. A step that the network cannot tell from a
            demonstrated one earns 0.69 times the strength.
        learning_rate: The learning rate of the signal's own network.
        hidden_units: The width of that network's layers.
        num_layers: The number of those layers.
    """

    demo_path: DemoSource
    use_actions: bool = False
    use_vail: bool = field(default=False, kw_only=True)


class Bottleneck(nn.Module):
    """VAIL's noisy code of a step.

    Attributes:
        beta: The price of information. It rises while the code tells too much.
    """

    beta: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.mean = scaled_linear(inputs, _CODE_SIZE, _CODE_GAIN)
        self.std = nn.Parameter(torch.ones(_CODE_SIZE))
        self.register_buffer("beta", torch.tensor(0.0))

    def loss(self, means: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the price of these codes and values for the log, and adjust the price."""
        variance = self.std.square()
        # Twice the divergence from a standard normal, as Unity's trainer counts it.
        information = (means.square() + variance - variance.log() - 1).sum(1).mean()
        loss = self.beta * (information - _MOST_INFORMATION)
        self.beta = (self.beta + _BETA_RATE * (information.detach() - _MOST_INFORMATION)).relu()
        return loss, {"beta": self.beta, "kl_loss": information}


class GailNetwork(SignalNetwork):
    """A discriminator. Its output is the logit of the chance that a step was demonstrated."""

    name = "gail"
    ignores_episode_ends = False

    def __init__(
        self,
        settings: GAIL,
        new_encoder: NewEncoder,
        actions: ActionSpec,
        shown: Callable[[int], Steps],
    ) -> None:
        """`shown` returns so many random steps of the demonstration."""
        super().__init__(settings)
        self._shown, self._uses_actions = shown, settings.use_actions
        self.encoder = new_encoder(flat_size(actions) + 1 if settings.use_actions else 0)
        for module in self.encoder.modules():
            if isinstance(module, SelfAttention):
                module.is_fused = False  # the gradient penalty needs a second derivative
        self.bottleneck = Bottleneck(settings.hidden_units) if settings.use_vail else None
        code_size = _CODE_SIZE if settings.use_vail else settings.hidden_units
        self.output = glorot_linear(code_size, 1, _OUTPUT_GAIN)

    def rewards(self, steps: Steps) -> Tensor:
        logits = self.output(self._codes(self._inputs(steps))).flatten()
        return self.settings.strength * softplus(logits)  # -log(1 - D)

    def loss(self, steps: Steps) -> tuple[Tensor, dict[str, Tensor]]:
        inputs = self._inputs(steps), self._inputs(self._shown(len(steps.actions)))
        codes = list(map(self._codes, inputs))
        policy, expert = map(self._noisy_logits, codes)
        loss = (softplus(policy) + softplus(-expert)).mean()
        penalty = _PENALTY_WEIGHT * self._gradient_penalty(*inputs)
        price, values = self.bottleneck.loss(torch.cat(codes)) if self.bottleneck else (0, {})
        return loss + penalty + price, values | {
            "loss": loss,
            "grad_mag_loss": penalty,
            "policy_estimate": policy.sigmoid().mean(),
            "expert_estimate": expert.sigmoid().mean(),
        }

    def _inputs(self, steps: Steps) -> list[Tensor]:
        return steps.observations + [steps.actions, steps.terminated] * self._uses_actions

    def _codes(self, inputs: list[Tensor]) -> Tensor:
        sensors = len(inputs) - 2 * self._uses_actions
        features: Tensor = self.encoder(inputs[:sensors], inputs[sensors:])
        return self.bottleneck.mean(features) if self.bottleneck else features

    def _noisy_logits(self, codes: Tensor) -> Tensor:
        if self.bottleneck:
            noise = torch.empty_like(codes).normal_(generator=self.generator)
            codes = codes + noise * self.bottleneck.std
        logits: Tensor = self.output(codes)
        return logits.flatten()

    def _gradient_penalty(self, policy: list[Tensor], expert: list[Tensor]) -> Tensor:
        """Limit the slope between the two kinds of steps, so that the reward shows the way."""
        shares = torch.rand(len(policy[0]), generator=self.generator, device=policy[0].device)
        between = [
            own.lerp(other, shares.view(-1, *[1] * (own.ndim - 1))).requires_grad_()
            for own, other in zip(policy, expert, strict=True)
        ]
        estimates = self._noisy_logits(self._codes(between)).sigmoid().sum()
        slopes = torch.autograd.grad(estimates, between, create_graph=True, materialize_grads=True)
        norms = torch.cat([slope.flatten(1) for slope in slopes], 1).norm(dim=1)
        penalty: Tensor = (norms - 1).relu().square().mean()
        return penalty

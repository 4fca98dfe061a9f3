"""GAIL, from Ho and Ermon, "Generative Adversarial Imitation Learning".

The gradient penalty is the one-sided one of Petzka et al., "On the regularization of Wasserstein
GANs". A two-sided one can hold the discriminator on a slope that points the wrong way.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from unity_gym._learning.rewards.cloning import DemoSource
from unity_gym._learning.rewards.reward_signal import (
    Encoder,
    RewardSignal,
    SignalNetwork,
    StepFormat,
    Steps,
)

_PENALTY_WEIGHT = 10


@dataclass(frozen=True)
class GAIL(RewardSignal):
    """A reward signal for steps that look like the steps of a demonstration.

    The reward is never negative, so a high strength teaches an agent to delay its episode's end.

    Attributes:
        demo_path: A `.demo` file, a folder of them, or a `Demo`.
        use_actions: Compare the actions too, and not only the observations.
        strength: The reward is multiplied by this. A step that the network cannot tell from a
            demonstrated one earns 0.69 times the strength.
        learning_rate: The learning rate of the signal's own network.
        hidden_units: The width of that network's layers.
        num_layers: The number of those layers.
    """

    demo_path: DemoSource
    use_actions: bool = False


class GailNetwork(SignalNetwork):
    """A discriminator. Its output is the logit of the chance that a step was demonstrated."""

    name = "gail"
    ignores_episode_ends = False

    def __init__(self, settings: GAIL, form: StepFormat, shown: Callable[[int], Steps]) -> None:
        """`shown` returns so many random steps of the demonstration."""
        super().__init__(settings)
        self._shown, self._uses_actions = shown, settings.use_actions
        self.encoder = Encoder(settings, form, form.action_size + 1 if settings.use_actions else 0)
        self.output = nn.Linear(settings.hidden_units, 1)

    def rewards(self, steps: Steps) -> Tensor:
        return self.settings.strength * softplus(self._logits(self._inputs(steps)))  # -log(1 - D)

    def loss(self, steps: Steps) -> tuple[Tensor, dict[str, Tensor]]:
        inputs = self._inputs(steps), self._inputs(self._shown(len(steps.actions)))
        policy, expert = map(self._logits, inputs)
        loss = (softplus(policy) + softplus(-expert)).mean()
        return loss + _PENALTY_WEIGHT * self._gradient_penalty(*inputs), {
            "loss": loss,
            "policy_estimate": policy.sigmoid().mean(),
            "expert_estimate": expert.sigmoid().mean(),
        }

    def _inputs(self, steps: Steps) -> list[Tensor]:
        self._keys = list(steps.observations)
        more = [steps.actions, steps.terminated] if self._uses_actions else []
        return [*steps.observations.values(), *more]

    def _logits(self, inputs: list[Tensor]) -> Tensor:
        sensors = dict(zip(self._keys, inputs, strict=False))
        logits: Tensor = self.output(self.encoder(sensors, *inputs[len(sensors) :]))
        return logits.flatten()

    def _gradient_penalty(self, policy: list[Tensor], expert: list[Tensor]) -> Tensor:
        """Limit the slope between the two kinds of steps, so that the reward shows the way."""
        shares = torch.rand(len(policy[0]), device=policy[0].device)
        between = [
            own.lerp(other, shares.view(-1, *[1] * (own.ndim - 1))).requires_grad_()
            for own, other in zip(policy, expert, strict=True)
        ]
        estimates = self._logits(between).sigmoid().sum()
        slopes = torch.autograd.grad(estimates, between, create_graph=True, materialize_grads=True)
        norms = torch.cat([slope.flatten(1) for slope in slopes], 1).norm(dim=1)
        penalty: Tensor = (norms - 1).relu().square().mean()
        return penalty

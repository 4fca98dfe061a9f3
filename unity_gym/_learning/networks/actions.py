"""Unity's action model: a Gaussian for each continuous action, and masked branches."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from unity_gym._learning.networks.layers import scaled_linear, side_by_side
from unity_gym._specs import ActionSpec

GAUSSIAN_SCALE = 3  # a sample is divided by this, so the game's range cuts off only its tails
LOG_STD_LIMITS = (-20.0, 2.0)  # of a deviation that depends on the state
_MEAN_GAIN, _LOGIT_GAIN = 0.2, 0.1
# Finite, so that a branch with no allowed choice is uniform, and not NaN.
_FORBIDDEN, _NO_CHOICE = -1e8, -1e9
_EPSILON = 1e-7  # where Unity's trainer adds it, so that the gradients of rare actions agree
_LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class Gaussian(NamedTuple):
    """Independent continuous actions. If they are `squashed`, the game gets the tanh of a draw."""

    mean: Tensor  # (n, actions)
    std: Tensor  # (actions,), or like the mean
    squashed: bool = False

    def sample(self, generator: torch.Generator | None) -> Tensor:
        """Return a draw, through which gradients pass."""
        noise = torch.empty_like(self.mean).normal_(generator=generator)
        return self.mean.addcmul(noise, self.std)

    def log_probs(self, actions: Tensor) -> Tensor:
        """Return the log-density of each draw, or of its tanh."""
        log_peak = -_LOG_SQRT_TAU - (self.std + _EPSILON).log()
        log_probs = log_peak - (actions - self.mean).square() / (2 * self.std.square() + _EPSILON)
        if self.squashed:  # less the log of tanh's slope, in a form that stays finite
            return log_probs - 2 * (math.log(2) - actions - softplus(-2 * actions))
        return log_probs

    def entropy(self) -> Tensor:
        """Return each row's mean over its actions."""
        each = (math.tau * math.e * self.std.square() + _EPSILON).log()
        return (0.5 * each.mean(-1)).expand(len(self.mean))


class Branches(NamedTuple):
    """Independent discrete actions."""

    probs: Tensor  # (n, branches, widest branch), and 0 beyond a branch's choices

    def sample(self, generator: torch.Generator | None) -> Tensor:
        """Return a choice for each branch."""
        choices = self.probs.flatten(0, 1).multinomial(1, generator=generator)
        return choices.view(self.probs.shape[:2])

    def log_probs(self, choices: Tensor) -> Tensor:
        """Return the log-probability of each choice."""
        return (self.probs.gather(2, choices[..., None])[..., 0] + _EPSILON).log()

    def entropies(self) -> Tensor:
        """Return each branch's entropy."""
        return -(self.probs * (self.probs + _EPSILON).log()).sum(2)

    def entropy(self) -> Tensor:
        """Return each row's sum over its branches."""
        return self.entropies().sum(1)


class ActionDistribution:
    """The policy for a batch. It avoids `torch.distributions`, which costs more than a network.

    Actions are a pair: (n, continuous) floats before `Actor.env_actions`, and (n, branches) int64.
    """

    def __init__(
        self, outputs: Tensor, gaussian: Gaussian | None, branches: Branches | None
    ) -> None:
        self.gaussian, self.branches = gaussian, branches
        self._nothing = outputs.new_empty(len(outputs), 0)

    def sample(self, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """Return random actions, by torch's own generator unless one is given."""
        return (
            self.gaussian.sample(generator) if self.gaussian else self._nothing,
            self.branches.sample(generator) if self.branches else self._nothing.long(),
        )

    def mode(self) -> tuple[Tensor, Tensor]:
        """Return the most likely actions."""
        return (
            self.gaussian.mean if self.gaussian else self._nothing,
            self.branches.probs.argmax(2) if self.branches else self._nothing.long(),
        )

    def log_probs(self, continuous: Tensor, discrete: Tensor) -> Tensor:
        """Return a column for each continuous action, and then one for each branch."""
        pairs = (self.gaussian, continuous), (self.branches, discrete)
        columns = [part.log_probs(actions) for part, actions in pairs if part]
        return side_by_side(columns or [self._nothing])

    def entropy(self) -> Tensor:
        """Return (n,): the mean over the continuous actions, plus the sum over the branches."""
        if self.gaussian and self.branches:
            return self.gaussian.entropy() + self.branches.entropy()
        part = self.gaussian or self.branches
        return part.entropy() if part else self._nothing.sum(1)


class ActionHead(nn.Module):
    """From a body's output to the distribution of actions.

    Attributes:
        linear: Gives the means, and then the logits of each branch.
        log_std: The log of each continuous action's deviation, unless they are squashed.
        log_std_layer: Gives the same for each row, if they are.
    """

    _columns: Tensor
    _padding: Tensor

    def __init__(self, inputs: int, actions: ActionSpec, squashed: bool) -> None:
        super().__init__()
        self._actions, means = actions, actions.continuous
        self.linear = scaled_linear(inputs, means + sum(actions.branches))
        self.linear.weight.detach()[:means].mul_(_MEAN_GAIN)
        self.linear.weight.detach()[means:].mul_(_LOGIT_GAIN)
        self.log_std = nn.Parameter(torch.zeros(means)) if means and not squashed else None
        self.log_std_layer = (
            scaled_linear(inputs, means, _MEAN_GAIN) if means and squashed else None
        )
        sizes = torch.tensor(actions.branches, dtype=torch.long)[:, None]
        choices = torch.arange(max(actions.branches, default=0))
        padding = choices >= sizes
        columns = (sizes.cumsum(0) - sizes + choices).masked_fill(padding, 0).flatten()
        self.register_buffer("_columns", columns, persistent=False)
        self.register_buffer("_padding", padding, persistent=False)

    def forward(self, inputs: Tensor, masks: Tensor) -> ActionDistribution:
        """Return the distribution in which only the choices that are True in `masks` occur."""
        means = logits = outputs = self.linear(inputs)
        continuous, branches = self._actions.continuous, self._actions.branches
        if continuous and branches:
            means, logits = outputs.split([continuous, sum(branches)], 1)
        gaussian = choices = None
        if self.log_std is not None:
            gaussian = Gaussian(means, self.log_std.exp())
        elif self.log_std_layer is not None:
            gaussian = Gaussian(
                means, self.log_std_layer(inputs).clamp(*LOG_STD_LIMITS).exp(), True
            )
        if branches:
            logits = self.by_branch(logits.where(masks, _FORBIDDEN), _NO_CHOICE)
            choices = Branches(logits.softmax(2))
        return ActionDistribution(outputs, gaussian, choices)

    def by_branch(self, values: Tensor, fill: float) -> Tensor:
        """Pad (..., choices) to (..., branches, widest), so that one call serves all branches."""
        if len(self._columns) == values.shape[-1]:
            return torch.unflatten(values, -1, self._padding.shape)
        padded = torch.unflatten(values.index_select(-1, self._columns), -1, self._padding.shape)
        return padded.masked_fill(self._padding, fill)


def flat_actions(spec: ActionSpec, continuous: Tensor, discrete: Tensor) -> Tensor:
    """Return actions as a network's input: the continuous ones, then a one-hot for each branch."""
    one_hots = continuous.new_zeros(len(discrete), sum(spec.branches))
    starts = discrete.new_tensor([branch.start for branch in spec.branch_slices])
    return torch.cat([continuous, one_hots.scatter_(1, discrete + starts, 1)], 1)

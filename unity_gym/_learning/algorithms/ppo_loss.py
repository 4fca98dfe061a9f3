"""The loss of PPO (Schulman and others, 2017), in the form that Unity's trainer gives it.

`real` says which of the n rows are steps, and not the padding of a sequence. None means all.
Padding must be finite, and then counts for nothing.
"""

from typing import NamedTuple

import torch
from torch import Tensor

_VALUE_WEIGHT = 0.5


class PpoLoss(NamedTuple):
    """What is minimized, and its terms. Each is a scalar."""

    total: Tensor
    policy: Tensor
    value: Tensor
    entropy: Tensor


def ppo_loss(
    *,
    log_probs: Tensor,  # (n, actions)
    old_log_probs: Tensor,  # (n, actions)
    advantages: Tensor,  # (n,)
    values: Tensor,  # (n, heads)
    returns: Tensor,  # (n, heads)
    entropy: Tensor,  # (n,)
    epsilon: float,
    beta: float,
    real: Tensor | None = None,  # (n,)
    proximal_log_probs: Tensor | None = None,  # (n, actions)
) -> PpoLoss:
    """Return the loss of one minibatch.

    Args:
        old_log_probs: Of the policy that played.
        proximal_log_probs: Of the policy to stay near, if that is a newer one (Hilton and others,
            2022, "Batch size-invariance for policy optimization").
    """
    ratios = (log_probs - old_log_probs).exp()  # one for each continuous action and each branch
    middle = 1.0 if proximal_log_probs is None else (proximal_log_probs - old_log_probs).exp()
    clipped = ratios.clamp(middle * (1 - epsilon), middle * (1 + epsilon))  # type: ignore[arg-type]
    advantages = advantages[:, None]
    policy = -mean_of_steps(torch.minimum(ratios * advantages, clipped * advantages), real)
    # Unity's trainer has code to clip this too. But it stores the returns over the old values, so
    # that code changes nothing, and configs are tuned for a critic that is free to move.
    value = mean_of_steps((returns - values).square(), real)
    entropy = mean_of_steps(entropy, real)
    return PpoLoss(policy + _VALUE_WEIGHT * value - beta * entropy, policy, value, entropy)


def with_baseline(loss: PpoLoss, baseline_loss: Tensor) -> PpoLoss:
    """Return MA-POCA's loss, in which the baseline weighs half as much as the value."""
    return loss._replace(total=loss.total + _VALUE_WEIGHT / 2 * baseline_loss)


def clipped_value_loss(
    values: Tensor, old_values: Tensor, returns: Tensor, epsilon: float, real: Tensor | None = None
) -> Tensor:
    """Return the squared error, which a value cannot lower by moving more than `epsilon`.

    In Unity's trainer, only MA-POCA's baseline is clipped in effect.
    """
    clipped = old_values + (values - old_values).clamp(-epsilon, epsilon)
    errors = torch.maximum((returns - values).square(), (returns - clipped).square())
    return mean_of_steps(errors, real)


def mean_of_steps(values: Tensor, real: Tensor | None = None) -> Tensor:
    """Return the mean of all the values in the real rows, or 0 if there are none."""
    if real is not None:
        values = values[real]
    return values.mean() if values.numel() else values.sum()

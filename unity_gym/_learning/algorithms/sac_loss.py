"""The terms of SAC (Haarnoja and others, 2018) for any actions, as Unity's trainer weighs them.

A discrete branch is averaged over its choices, and not sampled (Christodoulou, 2019). Q values are
(n, heads, choices), or (n, heads, 1) with no branches. `real` is as in `ppo_loss`.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from unity_gym._learning.algorithms.ppo_loss import mean_of_steps
from unity_gym._learning.networks import ActionDistribution, Actor
from unity_gym._specs import ActionSpec

_DISCRETE_ENTROPY_SHARE = 0.2  # of a branch's greatest entropy


class SoftPolicy(NamedTuple):
    """A policy's draw for each row."""

    actions: Tensor  # the continuous ones, as the game would get them
    entropies: Tensor  # (n, 1 + branches): an estimate for the continuous actions comes first
    probs: Tensor | None  # (n, branches, widest branch)


def soft_policy(actor: Actor, policy: ActionDistribution, generator: torch.Generator) -> SoftPolicy:
    """Draw the continuous actions, so that gradients pass through them."""
    gaussian, branches = policy.gaussian, policy.branches
    drawn = gaussian.sample(generator) if gaussian else policy.mode()[0]
    entropies = -(gaussian.log_probs(drawn) if gaussian else drawn).sum(1, keepdim=True)
    if branches:
        entropies = torch.cat([entropies, branches.entropies()], 1)
    return SoftPolicy(actor.env_actions(drawn), entropies, branches.probs if branches else None)


def expected_values(actor: Actor, policy: SoftPolicy, q_values: Tensor) -> Tensor:
    """Return (n, heads, branches or 1): the mean under each branch's probabilities."""
    if policy.probs is None:
        return q_values
    return (actor.head.by_branch(q_values, 0) * policy.probs[:, None]).sum(3)


def taken_values(actor: Actor, q_values: Tensor, discrete: Tensor) -> Tensor:
    """Return (n, heads): the mean over the branches of the value of each one's choice."""
    if not discrete.shape[1]:
        return q_values[..., 0]
    return (
        actor.head.by_branch(q_values, 0).take_along_dim(discrete[:, None, :, None], 3).mean((2, 3))
    )


def soft_values(actor: Actor, policy: SoftPolicy, twins: list[Tensor], alphas: Tensor) -> Tensor:
    """Return (n, heads): the lower of two networks' values of the policy, plus its entropy."""
    values = torch.minimum(*(expected_values(actor, policy, each).mean(2) for each in twins))
    bonuses = alphas * policy.entropies
    return values + bonuses[:, :1] + bonuses[:, 1:].sum(1, keepdim=True) / max(1, len(alphas) - 1)


def actor_loss(
    actor: Actor, policy: SoftPolicy, q_values: Tensor, alphas: Tensor, real: Tensor | None
) -> Tensor:
    """Return the negated value and entropy of the policy. `q_values` are for its own actions."""
    values = expected_values(actor, policy, q_values).mean(1).sum(1)
    actions = actor.spec.actions
    kinds = bool(actions.continuous) + bool(actions.branches)  # each counts the value once
    return -mean_of_steps(kinds * values + (alphas * policy.entropies).sum(1), real)


def entropy_loss(
    actions: ActionSpec, policy: SoftPolicy, log_alphas: Tensor, real: Tensor | None
) -> Tensor:
    """Return what raises the weight of an entropy below its target, and lowers it above."""
    targets = [
        -actions.continuous,
        *(_DISCRETE_ENTROPY_SHARE * math.log(n) for n in actions.branches),
    ]
    terms = log_alphas * (policy.entropies.detach() - log_alphas.new_tensor(targets))
    return mean_of_steps(terms[:, 0] + terms[:, 1:].sum(1) / max(1, len(actions.branches)), real)

"""Unity's action model: a Gaussian and masked branches, side by side."""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from unity_gym._learning.networks.actions import GAUSSIAN_SCALE

# Finite, so that a branch with no allowed choice is uniform rather than NaN.
_FORBIDDEN = -1e8
_NO_CHOICE = -1e9
_LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class ActionLayout(nn.Module):
    """Where the means and each branch's scores are in a network's output.

    The branches are padded to one width, so that one torch call serves them all. It is a module
    so that its tensors follow the policy to its device.
    """

    starts: Tensor
    columns: Tensor
    padding: Tensor

    def __init__(self, continuous: int, branches: Sequence[int]) -> None:
        super().__init__()
        self.continuous, self.branches = continuous, tuple(branches)
        self.is_ragged = len(set(branches)) > 1
        starts = torch.tensor([0, *accumulate(branches)][:-1], dtype=torch.long)
        choices = torch.arange(max(branches, default=0))
        padding = choices >= torch.tensor(self.branches)[:, None]
        columns = (starts[:, None] + choices).masked_fill(padding, 0).flatten()
        for name, tensor in {"starts": starts, "columns": columns, "padding": padding}.items():
            self.register_buffer(name, tensor, persistent=False)

    def by_branch(self, scores: Tensor, filler: float) -> Tensor:
        """Return rows of all the choices in the shape (rows, branches, widest branch)."""
        shape = (len(scores), *self.padding.shape)
        if not self.is_ragged:
            return scores.reshape(shape)
        return scores.index_select(1, self.columns).view(shape).masked_fill(self.padding, filler)


class UnityDistribution:
    """The distribution of a batch of actions, with the methods of Stable-Baselines3's.

    Log-probabilities and the entropy are those of the Gaussian before it is divided, as in Unity's
    trainer. `torch.distributions` is not used, since its overhead exceeds a small network's work.
    """

    def __init__(
        self, layout: ActionLayout, outputs: Tensor, log_std: Tensor | None, masks: Tensor | None
    ) -> None:
        self._layout = layout
        if log_std is not None:  # there are continuous actions
            self._log_std = log_std
        self._mean = scores = outputs
        if layout.continuous and layout.branches:
            self._mean, scores = outputs[:, : layout.continuous], outputs[:, layout.continuous :]
        if layout.branches:
            if masks is not None:
                scores = scores.masked_fill(masks < 0.5, _FORBIDDEN)
            self._log_probs = layout.by_branch(scores, _NO_CHOICE).log_softmax(2)

    def get_actions(self, deterministic: bool = False) -> Tensor:
        """Return the best actions or a sample. Hybrid ones end with a one-hot for each branch."""
        layout = self._layout
        if not layout.continuous:
            return self._choose(deterministic)
        floats = self._mean
        if not deterministic:
            floats = torch.addcmul(floats, torch.randn_like(floats), self._log_std.exp())
        floats = floats / GAUSSIAN_SCALE
        if not layout.branches:
            return floats
        one_hot = floats.new_zeros(len(floats), sum(layout.branches))
        one_hot.scatter_(1, self._choose(deterministic) + layout.starts, 1)
        return torch.cat([floats, one_hot], 1)

    def sample(self) -> Tensor:
        """Return random actions."""
        return self.get_actions()

    def mode(self) -> Tensor:
        """Return the most likely actions."""
        return self.get_actions(deterministic=True)

    def log_prob(self, actions: Tensor) -> Tensor:
        """Return one log-probability for each row of actions."""
        layout = self._layout
        if not layout.continuous:
            return self._log_prob_of(actions.long().reshape(len(actions), -1, 1))
        floats = actions[:, : layout.continuous]
        noise = torch.sub(self._mean, floats, alpha=GAUSSIAN_SCALE) / self._log_std.exp()
        offset = self._log_std.sum() + layout.continuous * _LOG_SQRT_TAU
        total = noise.square().sum(1) * -0.5 - offset
        if not layout.branches:
            return total
        scores = layout.by_branch(actions[:, layout.continuous :], _NO_CHOICE)
        return total + self._log_prob_of(scores.argmax(2, keepdim=True))

    def entropy(self) -> Tensor:
        """Return the mean over the continuous actions plus the sum over the branches."""
        if not self._layout.continuous:
            return self._entropy_of_branches()
        gaussian = self._log_std.mean() + (0.5 + _LOG_SQRT_TAU)
        if not self._layout.branches:
            return gaussian.expand(len(self._mean))
        return gaussian + self._entropy_of_branches()

    def _choose(self, deterministic: bool) -> Tensor:
        if deterministic:
            return self._log_probs.argmax(2)
        probabilities = self._log_probs.exp().flatten(0, 1)
        return torch.multinomial(probabilities, 1).view(self._log_probs.shape[:2])

    def _log_prob_of(self, choices: Tensor) -> Tensor:
        return self._log_probs.gather(2, choices).sum((1, 2))

    def _entropy_of_branches(self) -> Tensor:
        return -(self._log_probs.exp() * self._log_probs).sum((1, 2))

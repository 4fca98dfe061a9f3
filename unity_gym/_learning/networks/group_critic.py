"""The critic of MA-POCA (Cohen and others, 2021), which attends to a group's living members."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from unity_gym._learning.networks.actor import Actor
from unity_gym._learning.networks.attention import HEADS, SelfAttention
from unity_gym._learning.networks.body import Memory
from unity_gym._learning.networks.encoder import SensorEncoder
from unity_gym._learning.networks.layers import dense_layers, small_gain, small_linear, value_heads
from unity_gym._learning.networks.spec import NetworkSpec
from unity_gym._specs import flat_size


class Groups(NamedTuple):
    """A group for each of n rows. A member is listed once, however many rows have it."""

    sensors: Sequence[Tensor]  # of each member, as they are decoded
    actions: Tensor  # of each member, as `flat_actions` gives them
    members: Tensor  # (n, places): an index into those two
    present: Tensor  # (n, places): False where a place is empty
    is_own: Tensor  # (n, places): True for the member whose row it is


class GroupCritic(nn.Module):
    """From sets of embedded members to a value for each reward signal.

    Attributes:
        observer: Embeds a member's features.
        doer: Embeds a member's features with its actions.
        most_members: The size of the largest group so far. The heads get a group's share of it.
    """

    most_members: Tensor

    def __init__(self, spec: NetworkSpec, heads: int) -> None:
        super().__init__()
        units, actions = spec.hidden_units, flat_size(spec.actions)
        size = -(-units // HEADS) * HEADS
        self.encoder = SensorEncoder(spec)
        self.observer = small_linear(self.encoder.size, size, size)
        self.doer = small_linear(self.encoder.size + actions, size, size)
        self.attention = SelfAttention(size)
        self.dense = dense_layers(size, units, max(1, spec.num_layers), small_gain(units))
        self.memory = Memory(units, spec.memory_size) if spec.memory_size else None
        self.heads = value_heads((spec.memory_size // 2 or units) + 1, heads)
        self.register_buffer("most_members", torch.tensor(1.0))

    def forward(
        self, embedded: Tensor, counts: Tensor, memories: Tensor, length: int
    ) -> tuple[Tensor, Tensor]:
        """Return (n, heads), and the memories after each sequence of `length` rows.

        The first two arguments are as for `SelfAttention`.
        """
        outputs = self.dense(self.attention(embedded, counts))
        if self.memory is not None:
            outputs, memories = self.memory(outputs, memories, length)
        shares = counts[:, None] / self.most_members
        return self.heads(torch.cat([outputs, 2 * shares - 1], 1)), memories


class GroupActorCritic(nn.Module):
    """An actor and its group's critic, which both read the actor's normalizer."""

    def __init__(self, spec: NetworkSpec, value_names: Sequence[str]) -> None:
        super().__init__()
        self.spec, self.value_names = spec, tuple(value_names)
        self.actor = Actor(spec)
        self.critic = GroupCritic(spec, len(value_names))

    def values(self, groups: Groups, memories: Tensor) -> Tensor:
        """Return the value of each group's observations, with a memory for each row."""
        observers = silu(self.critic.observer(self._features(groups)))
        embedded = observers.index_select(0, groups.members[groups.present])
        values: Tensor = self.critic(embedded, groups.present.sum(1), memories, 1)[0]
        return values

    def estimates(
        self, groups: Groups, memories: Tensor, sequence_length: int = 1
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the values, the baselines, and the memories after each sequence.

        A baseline is the value if the groupmates' actions are known, and the row's own is not.

        Args:
            memories: (2, sequences, memory_size): those of the value, and of the baseline.
        """
        critic, features = self.critic, self._features(groups)
        doers = critic.doer(torch.cat([features, groups.actions], 1))
        embeddings = silu(torch.cat([critic.observer(features), doers]))
        as_observer = groups.members[groups.present]
        for_baseline = as_observer + len(features) * ~groups.is_own[groups.present]
        both = embeddings.index_select(0, torch.cat([as_observer, for_baseline]))
        counts = groups.present.sum(1).repeat(2)
        outputs, after = critic(both, counts, memories.flatten(0, 1), sequence_length)
        values, baselines = outputs.chunk(2)
        return values, baselines, after.view(memories.shape)

    def _features(self, groups: Groups) -> Tensor:
        floats = self.actor.normalizer(groups.sensors)
        features: Tensor = self.critic.encoder(floats, len(groups.actions)).values
        return features

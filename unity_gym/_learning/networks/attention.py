"""Self-attention over a set of entities, such as the rows of buffer sensors."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from unity_gym._learning.networks.layers import layer_norm, small_linear

EMBEDDING_SIZE = 128
HEADS = 4
EMPTY_BELOW = 0.01  # a row whose squares sum to less than this is padding
ABSENT_SCORE = -1e6  # finite, so that a set with no entity gives no NaN


class SelfAttention(nn.Module):
    """One residual block of multi-head attention, and then the mean over the entities.

    Attributes:
        is_fused: Whether it uses torch's fused function, which has no second derivative.
    """

    is_fused: bool = True

    def __init__(self, size: int) -> None:
        super().__init__()
        self.scale: float = size**-0.5  # Unity's trainer divides by the whole size, not a head's
        self.norm = layer_norm(size)
        self.query_key_value = small_linear(size, 3 * size, size)
        self.output = small_linear(size, size, size)

    def forward(self, entities: Tensor, counts: Tensor) -> Tensor:
        """Return (n, size) features, which are 0 for a set with no entity.

        Args:
            entities: (entities, size) embeddings, set after set and with no padding.
            counts: How many each of the n sets has.
        """
        sets, size, most = len(counts), entities.shape[1], max(1, int(counts.max()))
        present = torch.arange(most, device=counts.device) < counts[:, None]
        places = present.flatten().nonzero()[:, 0]
        inputs, layer = self.norm(entities), self.query_key_value
        parts = [
            functional.linear(inputs, weight, bias)
            for weight, bias in zip(layer.weight.chunk(3), layer.bias.chunk(3), strict=True)
        ]
        # Buffers are mostly padding, so only this step has any, up to the largest set.
        if has_gaps := len(places) < sets * most:
            parts = [
                part.new_zeros(sets * most, size).index_copy_(0, places, part) for part in parts
            ]
        queries, keys, values = (part.view(sets, most, HEADS, -1).transpose(1, 2) for part in parts)
        penalties = torch.where(present, 0.0, ABSENT_SCORE)[:, None, None]
        if self.is_fused:
            attended = functional.scaled_dot_product_attention(
                queries, keys, values, penalties, scale=self.scale
            )
        else:
            attended = (queries @ keys.mT * self.scale + penalties).softmax(3) @ values
        attended = attended.transpose(1, 2).reshape(-1, size)
        attended = attended.index_select(0, places) if has_gaps else attended
        outputs = self.norm(inputs + self.output(attended))
        sums = entities.new_zeros(sets, size).index_add_(0, places // most, outputs)
        return sums / counts[:, None].clamp(min=1)


class EntityEncoder(nn.Module):
    """Embeds each row of the buffer sensors with the agent's own features, and attends to all.

    Attributes:
        own: The embedding of the agent's other features, if it has any.
        embeddings: A layer for each buffer. It takes the agent's embedding, and then a row.
    """

    def __init__(self, own_size: int, row_sizes: Sequence[int]) -> None:
        super().__init__()
        size = EMBEDDING_SIZE
        self.own: nn.Sequential | None = None
        if own_size:
            self.own = nn.Sequential(small_linear(own_size, size, size), nn.SiLU())
        self.embeddings = nn.ModuleList(
            small_linear((size if own_size else 0) + row, size, size) for row in row_sizes
        )
        self.attention = SelfAttention(size)

    def forward(self, features: Tensor | None, buffers: Sequence[Tensor]) -> Tensor:
        """Return (n, `EMBEDDING_SIZE`) features of buffers, which are (n, rows, values)."""
        own = None if self.own is None else self.own(features)
        embedded, owners = [], []
        for layer, buffer in zip(self.embeddings, buffers, strict=True):
            assert isinstance(layer, nn.Linear)
            agents, slots = (buffer.square().sum(2) >= EMPTY_BELOW).nonzero().unbind(1)
            owners.append(agents)
            if own is None:
                embedded.append(layer(buffer[agents, slots]))
            else:  # the agent's share of the layer is the same for each row
                of_own, of_row = layer.weight.tensor_split([EMBEDDING_SIZE], 1)
                shared = functional.linear(own, of_own, layer.bias).index_select(0, agents)
                embedded.append(shared.addmm_(buffer[agents, slots], of_row.T))
        agents, entities = torch.cat(owners), embedded[0]
        if len(buffers) > 1:
            entities = torch.cat(embedded).index_select(0, agents.argsort(stable=True))
        counts = agents.bincount(minlength=len(buffers[0]))
        attended: Tensor = self.attention(functional.silu(entities), counts)
        return attended

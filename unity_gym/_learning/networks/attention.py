"""Self-attention over a set of entities, such as the rows of buffer sensors."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from unity_gym._learning.networks.layers import layer_norm, side_by_side, small_linear

EMBEDDING_SIZE = 128
HEADS = 4
EMPTY_BELOW = 0.01  # a row whose squares sum to less than this is padding
ABSENT_SCORE = -1e6  # finite, so that a set with no entity gives no NaN


class SelfAttention(nn.Module):
    """One residual block of multi-head attention, and then the mean over the entities."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.scale: float = size**-0.5  # Unity's trainer divides by the whole size, not a head's
        self.norm = layer_norm(size)
        self.query_key_value = small_linear(size, 3 * size, size)
        self.output = small_linear(size, size, size)

    def forward(self, entities: Tensor, present: Tensor) -> Tensor:
        """Return (n, size) features, which are 0 for a set with no entity.

        Args:
            entities: Embeddings, of (n, slots, size).
            present: Which of the (n, slots) hold an entity.
        """
        count, slots, size = entities.shape
        # Buffers are mostly padding, so the dense layers run on the entities alone.
        places = present.flatten().nonzero()[:, 0]
        inputs = self.norm(entities.flatten(0, 1).index_select(0, places))
        padded = entities.new_zeros(count * slots, 3 * size)
        padded.index_copy_(0, places, self.query_key_value(inputs))
        by_head = padded.view(count, slots, 3, HEADS, size // HEADS).unbind(2)
        queries, keys, values = (each.transpose(1, 2) for each in by_head)
        penalties = torch.where(present, 0.0, ABSENT_SCORE)[:, None, None]
        attended = functional.scaled_dot_product_attention(
            queries, keys, values, penalties, scale=self.scale
        )
        attended = attended.transpose(1, 2).reshape(-1, size).index_select(0, places)
        outputs = self.norm(inputs + self.output(attended))
        sums = entities.new_zeros(count, size).index_add_(0, places // slots, outputs)
        return sums / present.sum(1, keepdim=True).clamp(min=1)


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
        embedded = []
        for layer, rows in zip(self.embeddings, buffers, strict=True):
            assert isinstance(layer, nn.Linear)
            if own is None:
                embedded.append(layer(rows))
            else:  # the agent's share of the layer is the same for each row
                of_own, of_row = layer.weight.tensor_split([EMBEDDING_SIZE], 1)
                shared = functional.linear(own, of_own, layer.bias)
                embedded.append(functional.linear(rows, of_row) + shared[:, None])
        present = side_by_side([rows.square().sum(2) >= EMPTY_BELOW for rows in buffers])
        attended: Tensor = self.attention(functional.silu(side_by_side(embedded)), present)
        return attended

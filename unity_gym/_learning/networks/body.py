"""The middle of a network: dense layers and memory."""

import torch
from torch import Tensor, nn

from unity_gym._learning.networks.encoder import Features
from unity_gym._learning.networks.goals import HyperLayer
from unity_gym._learning.networks.layers import dense_layers
from unity_gym._learning.networks.spec import NetworkSpec

_GATES, _FORGET_GATE = 4, 1


class Memory(nn.Module):
    """An LSTM whose state is one row: the hidden state, and then the cell."""

    def __init__(self, inputs: int, memory_size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, memory_size // 2)
        for name, parameter in self.lstm.named_parameters():
            for index, gate in enumerate(parameter.detach().chunk(_GATES)):
                if name.startswith("weight"):
                    nn.init.xavier_uniform_(gate)
                else:
                    gate.fill_(index == _FORGET_GATE)

    def forward(self, inputs: Tensor, memories: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """Run sequences of `length` rows. Return an output for each row, and the last memories."""
        hidden, cell = memories.chunk(2, 1)
        if length == 1:  # several times faster than the whole LSTM's call
            hidden, cell = torch.lstm_cell(inputs, (hidden, cell), *self.lstm.parameters())
            return hidden, torch.cat([hidden, cell], 1)
        steps = inputs.reshape(-1, length, inputs.shape[1]).transpose(0, 1)
        outputs, state = self.lstm(steps, (hidden[None].contiguous(), cell[None].contiguous()))
        return outputs.transpose(0, 1).flatten(0, 1), torch.cat(state, 2)[0]


class Body(nn.Module):
    """From the sensors' features to what the heads read.

    Attributes:
        dense: The dense layers, but for the last one if that is `hyper`.
        hyper: The last dense layer, if goals make its weights.
        memory: The LSTM, if there is one.
        size: The width of the output.
    """

    def __init__(self, spec: NetworkSpec, inputs: int, goal_size: int) -> None:
        super().__init__()
        units, lstm_size = spec.hidden_units, spec.memory_size // 2
        self.memory_first = bool(lstm_size) and spec.memory_first
        has_hyper = bool(goal_size and spec.num_layers)
        size = lstm_size if self.memory_first else inputs
        self.dense = dense_layers(size, units, spec.num_layers - has_hyper)
        self.hyper = None
        if has_hyper:
            self.hyper = HyperLayer(units if self.dense else size, units, goal_size)
        size = units if spec.num_layers else size
        self.memory = None
        if lstm_size:
            self.memory = Memory(inputs if self.memory_first else size, spec.memory_size)
        self.size = lstm_size if lstm_size and not self.memory_first else size

    def forward(self, features: Features, memories: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """Return (n, size) outputs, and the memories after each sequence of `length` rows."""
        values = features.values
        if self.memory is not None and self.memory_first:
            values, memories = self.memory(values, memories, length)
        values = self.dense(values)
        if self.hyper is not None:
            values = self.hyper(values, features.goals)
        if self.memory is not None and not self.memory_first:
            values, memories = self.memory(values, memories, length)
        return values, memories

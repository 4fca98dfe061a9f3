"""An LSTM as nodes of a graph, in the form that Unity's trainer writes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from unity_gym.onnx._export.graph import Graph

_GATES = [0, 3, 1, 2]  # torch has input, forget, cell, output; ONNX has input, output, forget, cell
_SWAP = [1, 0, 2]  # between Unity's (batch, time, size) and the LSTM's (time, batch, size)


class Memory:
    """A placeholder for a module's state during tracing. Only one `LSTMCell` may use it."""

    size = 0

    def add_cell(self, graph: Graph, cell: nn.LSTMCell, features: str) -> str:
        """Add the cell's step, and return its hidden state."""
        if self.size:
            raise ValueError(
                "The module cannot be exported: it has a second LSTMCell. Use only one."
            )
        lstm = nn.LSTM(cell.input_size, cell.hidden_size, bias=cell.bias, device="meta")
        weights = {f"{name}_l0": value for name, value in cell.state_dict().items()}
        lstm.load_state_dict(weights, assign=True)
        hidden, self.size = add_lstm(graph, lstm, features)
        return hidden


def add_lstm(graph: Graph, lstm: nn.LSTM, features: str) -> tuple[str, int]:
    """Add one step, from `recurrent_in` to `recurrent_out`. Return its output and the memory size.

    The memory is the hidden state of each layer, and then the cell state of each.
    """
    if lstm.bidirectional or lstm.proj_size or lstm.batch_first:
        raise ValueError(f"{lstm} cannot be exported. Use only bias and dropout in lstm_kwargs.")
    layers, width = lstm.num_layers, lstm.hidden_size
    size = 2 * layers * width
    memory = graph.op("Transpose", graph.input("recurrent_in", [1, size]), perm=_SWAP)
    states = [
        graph.op("Slice", memory, axes=[2], starts=[start], ends=[start + width])
        for start in range(0, size, width)
    ]
    value = graph.op("Transpose", graph.reshape(features, [-1, 1, lstm.input_size]), perm=_SWAP)
    for layer in range(layers):
        inputs = value, *_weights(lstm, layer), "", states[layer], states[layers + layer]
        output, states[layer], states[layers + layer] = graph.op_with_outputs(
            3, "LSTM", *inputs, hidden_size=width
        )
        value = graph.op("Squeeze", output, axes=[1])
    joined = graph.op("Concat", *states, axis=-1)
    graph.output_of("recurrent_out", [1, size], "Transpose", joined, perm=_SWAP)
    return graph.reshape(graph.op("Transpose", value, perm=_SWAP), [-1, width]), size


def _weights(lstm: nn.LSTM, layer: int) -> list[NDArray[Any]]:
    def reordered(name: str) -> NDArray[Any]:
        gates = np.split(getattr(lstm, f"{name}_l{layer}").numpy(force=True), 4)
        return np.concatenate([gates[gate] for gate in _GATES])[None]

    bias: NDArray[Any] = np.zeros((1, 8 * lstm.hidden_size))
    if lstm.bias:
        bias = np.hstack([reordered("bias_ih"), reordered("bias_hh")])
    return [reordered("weight_ih"), reordered("weight_hh"), bias]

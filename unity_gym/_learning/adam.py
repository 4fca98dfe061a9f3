"""Adam, through torch's fused function.

`torch.optim.Adam` would import torch's compiler, which takes longer than a short run's updates.
It also numbers its state, and ours goes by name, so that it outlasts a change of the networks.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Adam:
    """Minimizes a loss over the named parameters that need a gradient, with torch's defaults."""

    def __init__(self, parameters: Iterable[tuple[str, nn.Parameter]]) -> None:
        self._parameters = {name: each for name, each in parameters if each.requires_grad}
        self._state = {
            name: (torch.zeros_like(each), torch.zeros_like(each), each.new_zeros(()))
            for name, each in self._parameters.items()
        }

    def minimize(self, loss: Tensor, learning_rate: float, only: tuple[str, ...] = ("",)) -> None:
        """Make one step, with the parameters that the loss depends on and whose names start so."""
        chosen = {name: each for name, each in self._parameters.items() if name.startswith(only)}
        gradients = torch.autograd.grad(loss, list(chosen.values()), allow_unused=True)
        used = [
            # The fused step reads memory in order, so a gradient needs its parameter's layout.
            (parameter, _laid_out_like(parameter, gradient), *self._state[name])
            for (name, parameter), gradient in zip(chosen.items(), gradients, strict=True)
            if gradient is not None
        ]
        weights, slopes, means, squares, steps = map(list, zip(*used, strict=True))
        with torch.no_grad():
            adam(
                *(weights, slopes, means, squares, [], steps),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )

    def state(self) -> dict[str, Any]:
        """Return each parameter's mean gradient, mean square and number of steps."""
        return dict(self._state)

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned, for the parameters that have kept their shape."""
        for name, own in self._state.items():
            if name in state and state[name][0].shape == own[0].shape:
                for tensor, saved in zip(own, state[name], strict=True):
                    tensor.copy_(saved)


def _laid_out_like(parameter: Tensor, gradient: Tensor) -> Tensor:
    if gradient.stride() == parameter.stride():
        return gradient
    return torch.empty_like(parameter).copy_(gradient)

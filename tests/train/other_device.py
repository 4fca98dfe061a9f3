"""A stand-in for a GPU: memory that is marked as another device's, with torch's rules for that."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
_MOVES = (torch.Tensor.to, torch.Tensor.cpu)
_INDEXING = (torch.Tensor.__getitem__, torch.Tensor.__setitem__)
_ACROSS_DEVICES = (
    torch.Tensor.copy_,
    torch.Tensor.data.__set__,
    torch._has_compatible_shallow_copy_type,
)


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "is_there", False)


class OtherDevice(TorchFunctionMode):
    """Raises where torch would, if `DEVICE` were a GPU. It sees only its own thread.

    Attributes:
        arrivals: The dtype and the number of axes of each array that was sent there.
    """

    def __init__(self):
        super().__init__()
        self.arrivals = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = tree_leaves((args, kwargs))
        tensors = [each for each in given if isinstance(each, torch.Tensor)]
        devices = [torch.device(each) for each in given if _is_device(each)]
        is_any_there = any(map(is_there, tensors))
        if function == torch.Tensor.device.__get__ and is_any_there:
            return DEVICE
        if function == torch.Tensor.is_cpu.__get__:
            return not is_any_there
        if (
            function in (torch.Tensor.numpy, torch.Tensor.__array__)
            and is_any_there
            and not kwargs.get("force")
        ):
            raise TypeError("A tensor must be on the CPU to become an array.")
        if function in _INDEXING and is_there(args[0]):  # its indices may be on the CPU
            tensors = [each for each in args[::2] if isinstance(each, torch.Tensor)]
        stray = [each for each in tensors if each.ndim and not is_there(each)]
        if is_any_there and stray and function not in _ACROSS_DEVICES:
            raise RuntimeError(f"{function} got tensors on two devices.")
        result = function(*args, **kwargs)
        goes_there = DEVICE in devices or (
            is_any_there and not devices and function != torch.Tensor.cpu
        )
        if function in _ACROSS_DEVICES:
            return result
        if function in (*_MOVES, torch.as_tensor) and is_there(result) != goes_there:
            result = result.clone()
            self.arrivals |= (
                {(result.dtype, result.ndim)}
                if goes_there and function is torch.as_tensor
                else set()
            )
        for each in tree_leaves(result):
            if isinstance(each, torch.Tensor) and goes_there:
                each.untyped_storage().is_there = True
        return result


def _is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu")

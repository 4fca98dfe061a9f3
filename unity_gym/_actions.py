"""Checking actions, and the action that does nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import ActionSpec
from unity_gym._ticks import Actions


def no_op(spec: ActionSpec, masks: NDArray[np.bool_]) -> Actions:
    """Return zeros, and each branch's first allowed choice, for each row of `masks`."""
    discrete = np.empty((len(masks), len(spec.branches)), np.int32)
    for branch, choices in enumerate(spec.branch_slices):
        discrete[:, branch] = masks[:, choices].argmax(axis=1)
    return Actions(np.zeros((len(masks), spec.continuous), np.float32), discrete)


def checked_floats(
    values: object, shape: tuple[int, ...], kind: str = "continuous actions"
) -> NDArray[np.float32]:
    """Return `values` as float32, or raise `ValueError` unless they are finite and of `shape`."""
    floats = _numbers(values, shape, kind).astype(np.float32, copy=False)
    if 0 in np.isfinite(floats).tobytes():  # several times faster than `.all()` on a small array
        raise ValueError(
            f"{kind.capitalize()} must be finite float32 numbers, but these hold NaN or infinity. "
            "That usually means that training has diverged."
        )
    return floats


def checked_choices(
    values: object, shape: tuple[int, ...], sizes: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Return `values` as integers, or raise `ValueError` unless each is an index below its size."""
    numbers = _numbers(values, shape, "discrete actions")
    valid = (numbers >= 0) & (numbers < sizes)
    if numbers.dtype.kind == "f":
        valid &= numbers == np.floor(numbers)
    if 0 in valid.tobytes():
        raise ValueError(
            f"Discrete actions must be whole numbers from 0 to below {sizes.tolist()}, "
            f"but one is {np.extract(~valid, numbers)[0]}."
        )
    return numbers.astype(np.int64, copy=False)


def _numbers(values: object, shape: tuple[int, ...], kind: str) -> NDArray[Any]:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "biuf":
        raise ValueError(f"Expected {kind} as numbers of shape {shape}, got {values!r}.")
    if numbers.shape != shape:
        raise ValueError(f"Expected {kind} of shape {shape}, got shape {numbers.shape}.")
    return numbers

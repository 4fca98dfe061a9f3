"""The caller's numbers as checked arrays, whichever library holds them."""

import reprlib
import traceback
from typing import Any

import numpy as np
from numpy.typing import NDArray


def checked_floats(
    values: object, shape: tuple[int, ...], kind: str = "continuous actions"
) -> NDArray[np.float32]:
    """Return `values` as float32, or raise `ValueError` unless they are finite and of `shape`."""
    floats = _numbers(values, shape, kind)
    if floats.dtype != np.float32:
        with np.errstate(all="ignore"):  # the caller may have told NumPy to raise
            floats = floats.astype(np.float32)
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


def as_numbers(values: Any, kind: str) -> NDArray[Any]:
    """Return `values` as an array of real numbers, or raise `ValueError`."""
    parts = values if type(values) is list else [values]
    if np.ma.MaskedArray in map(type, parts) and any(map(np.ma.is_masked, parts)):
        raise ValueError(f"Expected {kind} as numbers, but a masked array hides some of them.")
    # NumPy cannot take a tensor that has a gradient, is on a GPU or holds bfloat16. Lists it can.
    for convert in np.asarray, _through_lists:
        try:
            numbers: NDArray[Any] = convert(values)
        except (RuntimeError, TypeError, ValueError) as error:
            if not _is_from_conversion(error):
                raise
        else:
            if numbers.dtype.kind in "biuf":
                return numbers
    raise ValueError(f"Expected {kind} as numbers in an array, got {reprlib.repr(values)}.")


def _numbers(values: Any, shape: tuple[int, ...], kind: str) -> NDArray[Any]:
    is_plain = type(values) is np.ndarray and values.dtype.kind in "biuf"
    numbers: NDArray[Any] = values if is_plain else as_numbers(values, kind)
    if numbers.shape != shape:
        raise ValueError(f"Expected {kind} of shape {shape}, got shape {numbers.shape}.")
    return numbers


def _through_lists(values: Any) -> NDArray[Any]:
    if isinstance(values, list | tuple):
        return np.array([_through_lists(each) for each in values])
    return np.array(values.tolist() if hasattr(values, "tolist") else values)


def _is_from_conversion(error: Exception) -> bool:
    """Tell an array library's refusal from what the caller's signal handler raised meanwhile."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    others = [frame.f_code.co_name for frame in frames if frame.f_globals is not globals()]
    return not others or others[0] in ("__array__", "__float__", "tolist")

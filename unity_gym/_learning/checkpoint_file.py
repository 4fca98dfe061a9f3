"""The file of a checkpoint. It has only tensors and plain values, so loading runs no code."""

import os
from collections.abc import Mapping
from typing import Any

import torch

from unity_gym._files import expanded_path, open_atomic


def save_tensors(path: str | os.PathLike[str], state: Mapping[str, Any]) -> None:
    """Write the file whole or not at all, or raise `OSError`."""
    with open_atomic(path) as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch hides a full disk behind an error of its own
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def load_tensors(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the dict that a file holds, on the CPU. It is empty for any other kind of file."""
    with expanded_path(path).open("rb") as file:
        try:
            state = torch.load(file, map_location="cpu", weights_only=True)
        except MemoryError:
            raise
        except Exception:  # torch's reader raises nearly anything for a file that is not its own
            return {}
    return state if isinstance(state, dict) else {}

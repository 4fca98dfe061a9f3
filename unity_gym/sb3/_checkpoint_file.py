"""The file of `Trainer.save` and `Trainer.save_weights`."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from unity_gym._learning.checkpoint_file import load_tensors, save_tensors

_FORMAT = 1


def write_checkpoint(path: str | os.PathLike[str], state: Mapping[str, Any]) -> None:
    """Write the file whole or not at all."""
    save_tensors(path, {"format": _FORMAT, **_with_snapshots(state, lambda s: (s[0], *s[1]))})


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return what was written, or raise `ValueError`."""
    state = load_tensors(path)
    if "behaviors" in state:
        raise ValueError(
            f"{os.fspath(path)!r} is a checkpoint of unity-gym train, whose networks are not "
            "Stable-Baselines3's. Go on from it with unity-gym train --initialize-from."
        )
    if "format" not in state:
        raise ValueError(
            f"{os.fspath(path)!r} was not written by Trainer.save, or is damaged. For a model's "
            "own archive, use trainer.add(PPO.load(path))."
        )
    if state["format"] != _FORMAT:
        raise ValueError(f"{os.fspath(path)!r} is from a newer unity_gym. Upgrade unity_gym.")
    return _with_snapshots(state, lambda snapshot: (snapshot[0], snapshot[1:]))


def _with_snapshots(state: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Change each snapshot. The file has its Elo, weights and normalizer in one tuple."""
    if "self_play" not in state:
        return dict(state)
    sides = {
        name: {**side, "snapshots": list(map(change, side["snapshots"]))}
        for name, side in state["self_play"]["sides"].items()
    }
    return {**state, "self_play": {**state["self_play"], "sides": sides}}
